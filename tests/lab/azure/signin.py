"""Entra ID's token service for one service principal, and a managed identity endpoint in App Service's style."""

import secrets
import time
from typing import Any

import jwt

from .wire import Rejected, Request, Response

TENANT = "11111111-1111-1111-1111-111111111111"
CLIENT = "22222222-2222-2222-2222-222222222222"
LIFETIME = 3600


class SignIn:
    def __init__(self, url: str) -> None:
        self.url = url
        self.secret, self.federated_token, self.identity_header = (secrets.token_urlsafe() for _ in range(3))
        self.public_key: Any = None  # of the principal's certificate
        self.tokens: dict[str, str] = {}  # to the method that got each; clear it to make them expire

    def issue(self, method: str) -> str:
        token = secrets.token_urlsafe()
        self.tokens[token] = method
        return token

    def check(self, request: Request) -> None:
        if request.headers.get("authorization", "").removeprefix("Bearer ") not in self.tokens:
            raise Rejected(401, "ExpiredAuthenticationToken", "The access token is expired or not valid.")

    def handle(self, request: Request) -> Response:
        if request.path == "/identity":
            return self._managed_identity(request)
        if request.path == "/actions-token":
            return self._actions_token(request)
        tenant, _, rest = request.path.strip("/").partition("/")
        if tenant != TENANT:
            return _refusal(400, "invalid_tenant", 90002, f"Tenant '{tenant}' not found.")
        base = f"{self.url}/{TENANT}"
        if rest == "v2.0/.well-known/openid-configuration":
            endpoints = {f"{name}_endpoint": f"{base}/oauth2/v2.0/{name}" for name in ("authorization", "token")}
            return Response(200, endpoints | {"issuer": f"{base}/v2.0"})
        form = request.body or {}
        if rest != "oauth2/v2.0/token" or form.get("grant_type") != "client_credentials":
            return _refusal(400, "unsupported_grant_type", 70003, "Only client credentials are simulated.")
        if form.get("client_id") != CLIENT:
            return _refusal(400, "unauthorized_client", 700016, "The application was not found in the directory.")
        if form.get("scope") != f"{self.url}/.default":
            return _refusal(400, "invalid_scope", 500011, f"The resource {form.get('scope')} was not found.")
        if method := self._proof(form, f"{base}/oauth2/v2.0/token"):
            return Response(200, {"access_token": self.issue(method), "token_type": "Bearer", "expires_in": LIFETIME})
        return _refusal(401, "invalid_client", 7000215, "Invalid client secret or assertion provided.")

    def _proof(self, form: dict[str, str], audience: str) -> str | None:
        if form.get("client_secret") == self.secret:
            return "secret"
        if form.get("client_assertion") == self.federated_token:
            return "federated"
        try:
            jwt.decode(form["client_assertion"], self.public_key, ["RS256", "PS256"], audience=audience, issuer=CLIENT)
        except (KeyError, TypeError, jwt.PyJWTError):
            return None
        return "certificate"

    def _actions_token(self, request: Request) -> Response:
        """As GitHub Actions' token service. Each token puts an end to the one before."""
        if request.headers.get("authorization") != f"Bearer {self.identity_header}":
            return Response(401)
        self.federated_token = secrets.token_urlsafe()
        fits = request.query.get("audience") == "api://AzureADTokenExchange"
        return Response(200, {"value": self.federated_token if fits else "for another audience"})

    def _managed_identity(self, request: Request) -> Response:
        if request.headers.get("x-identity-header") != self.identity_header or request.query["resource"] != self.url:
            return Response(400, {"statusCode": 400, "message": "Unable to load the proper managed identity."})
        token = {"access_token": self.issue("managed_identity"), "expires_on": str(int(time.time()) + LIFETIME)}
        return Response(200, token | {"resource": self.url, "token_type": "Bearer"})


def _refusal(status: int, error: str, number: int, text: str) -> Response:
    return Response(status, {"error": error, "error_description": f"AADSTS{number}: {text}", "error_codes": [number]})
