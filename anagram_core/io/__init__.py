"""Files and pictures, read as they really come and written whole."""
