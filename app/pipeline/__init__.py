"""What a procedure is, and the modes in which any procedure runs."""
