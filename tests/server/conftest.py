import shutil

import pytest

from atrio.reading import open_study
from atrio_app.access.logins import Logins
from atrio_app.access.roles import Role
from atrio_app.access.users import add_user
from atrio_app.settings import load_settings
from atrio_app.store.database import open_database
from atrio_app.tokens import service_token
from sample_data import write_study
from tests.server.site import PASSWORD, Site, true_analysis


@pytest.fixture(scope="session")
def sample(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sample")  # Every request's cost grows with the frames.
    return write_study(folder, seed=71, lav_max_ml=80, decoys=False, frames=15)


@pytest.fixture(scope="session")
def analysis(sample):
    return true_analysis(sample, open_study(sample.folder))


@pytest.fixture(scope="session")
def staffed(tmp_path_factory):
    """A state folder to copy, and its users' tokens: hashing passwords is slow on purpose."""
    state = tmp_path_factory.mktemp("staffed")
    database = open_database(state)
    logins = Logins(database, load_settings(state))
    tokens = {name: service_token(state, name) for name in ("plugin", "monitor", "orthanc")}
    for username, practitioner_id, role in (
        ("ann", "P-1", Role.REVIEWER),
        ("ben", "P-2", Role.REVIEWER),
        ("root", "", Role.ADMIN),
    ):
        name = f"Sample {username.title()}"
        add_user(
            database, username, PASSWORD, name=name, practitioner_id=practitioner_id, role=role
        )
        tokens[username] = logins.log_in(username, PASSWORD, "127.0.0.1")[0]
    database.engine.dispose()
    return state, tokens


@pytest.fixture(scope="session")
def new_state(staffed, tmp_path_factory):
    def make(toml=""):
        state = tmp_path_factory.mktemp("state")
        shutil.copytree(staffed[0], state, dirs_exist_ok=True)
        (state / "atrio.toml").write_text(
            f'{toml}\n[fhir]\npatient_identifier_system = "urn:x:mrn"'
        )
        return state

    return make


@pytest.fixture
def new_site(new_state, staffed, analysis):
    sites = []

    def make(toml="", state=None):
        sites.append(Site(state or new_state(toml), staffed[1], analysis))
        return sites[-1]

    yield make
    for site in sites:
        site.close()


@pytest.fixture
def site(new_site):
    return new_site()


@pytest.fixture(scope="session")
def archive_toml(orthanc):
    login = f'username = "{orthanc.username}"\npassword = "{orthanc.password}"'
    return f'[dicomweb]\nurl = "{orthanc.dicomweb_url}"\n{login}\n'
