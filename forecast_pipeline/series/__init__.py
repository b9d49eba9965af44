"""From a user's file to windows: read, clean, split, scale, features."""
