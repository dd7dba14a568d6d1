"""What is made of a finished picture: the viewer, animations, plots and prints."""
