"""Views, copies, joins and fills."""
