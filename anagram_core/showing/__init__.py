"""Pictures in motion, for files and for the viewer, and plots."""
