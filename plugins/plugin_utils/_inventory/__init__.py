"""From a census of machines to hosts, groups and logins."""
