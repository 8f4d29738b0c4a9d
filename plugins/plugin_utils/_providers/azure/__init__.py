"""Clusters on Azure, through Resource Manager's JSON API."""

from .provider import AzureProvider

PROVIDER = AzureProvider
