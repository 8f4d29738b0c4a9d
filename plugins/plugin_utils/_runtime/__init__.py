"""The glue between Ansible and the steps: the only private package that imports Ansible."""
