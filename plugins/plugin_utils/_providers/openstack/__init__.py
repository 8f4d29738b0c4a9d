"""Clusters on OpenStack, through its services' JSON APIs."""

from .provider import OpenStackProvider

PROVIDER = OpenStackProvider
