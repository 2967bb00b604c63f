def replace_method(cls: type, name: str, method: object) -> None:
    """Set an attribute of a compiled class, which `setattr` refuses."""

def lend_to_shuffles() -> None:
    """Have NumPy's shuffles borrow the memory of an `Array`.

    They follow none of NumPy's protocols, and swap the rows of anything but an ndarray through
    views of them, which copies one over the other.
    """
