"""Logging in and out."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from atrio_app.access.guard import COOKIE, presented_token
from atrio_app.access.roles import User
from atrio_app.access.users import MAX_PASSWORD
from atrio_app.api.bodies import Credentials
from atrio_app.api.context import Caller, Server

router = APIRouter(tags=["Login"])
Field = Annotated[str, Form(max_length=MAX_PASSWORD)]


@router.post("/api/login")
def log_in(body: Credentials, request: Request, response: Response, server: Server) -> User:
    token, user = server.logins.log_in(body.username, body.password, _address(request))
    settings = server.settings.server
    # No expiry, so that closing the browser on a shared workstation ends the login.
    secure = request.url.scheme == "https" or settings.url.startswith("https:")
    response.set_cookie(COOKIE, token, httponly=True, samesite="lax", secure=secure)
    return user


@router.post("/auth/token")
def issue_token(
    username: Field, password: Field, request: Request, server: Server
) -> dict[str, str]:
    token, _ = server.logins.log_in(username, password, _address(request))
    return {"access_token": token, "token_type": "Bearer"}


@router.post("/api/logout", status_code=204)
def log_out(request: Request, response: Response, server: Server, user: Caller) -> None:
    server.logins.log_out(presented_token(request), user)
    response.delete_cookie(COOKIE)


@router.get("/api/me")
@router.get("/auth/token/valid")
async def me(user: Caller) -> User:
    return user


def _address(request: Request) -> str:
    return request.client.host if request.client else ""
