"""Questions and approvals: their cards, the pings about them, and answering them from anywhere."""
