"""A folder for each algorithm, with the same file names."""
