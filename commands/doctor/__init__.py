"""`tocsin doctor`, with a module for each subject that it checks."""
