"""Pull requests on Gitea and Forgejo, GitHub and GitLab, behind one interface."""
