"""What a run keeps on the controller: the `.artifacts/` folder, backups, users' keys and downloaded releases."""
