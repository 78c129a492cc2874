"""The settings, in one file for each section of the manual."""
