"""What routes ask for in their signatures."""

from typing import Annotated

from fastapi import Depends, Request

from atrio_app.access.roles import User
from atrio_app.services import Services


async def _services(request: Request) -> Services:
    services: Services = request.app.state.services
    return services


async def _caller(request: Request) -> User:
    user: User = request.user
    return user


Server = Annotated[Services, Depends(_services)]
Caller = Annotated[User, Depends(_caller)]
