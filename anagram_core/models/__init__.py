"""Models as the method needs them: what they are, where they run, and in how much memory."""
