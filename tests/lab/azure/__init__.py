"""A strict simulator of Azure Resource Manager. It imports nothing from the collection. See docs/azure-lab.md."""
