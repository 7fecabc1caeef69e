"""The directories that the steps write, each with one typed reader and writer."""
