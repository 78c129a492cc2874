"""Who may be told what, and the search of earlier conversations."""
