"""What features are written with: a person's request, and the declarations of commands and buttons."""
