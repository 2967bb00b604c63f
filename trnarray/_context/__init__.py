"""What is in force for the running thread: settings, profiles, and the errors of placement."""
