import os
import uuid

import pytest

from tests.deploy.emulators import CloudStorageBucket, S3Bucket

STARTED = {}  # shared with modules that import these fixtures, since moto's state is global


@pytest.fixture(autouse=True)
def no_real_accounts(monkeypatch, tmp_path):
    """Whoever runs the tests, their own credentials and endpoints stay out of reach."""
    for name in list(os.environ):
        if name.startswith(("AWS_", "GOOGLE_", "CLOUDSDK_", "STORAGE_EMULATOR")):
            monkeypatch.delenv(name)
    for name in (
        "AWS_CONFIG_FILE",
        "AWS_SHARED_CREDENTIALS_FILE",
        "BOTO_CONFIG",
        "CLOUDSDK_CONFIG",
    ):
        monkeypatch.setenv(name, str(tmp_path / "absent"))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("NO_GCE_CHECK", "true")


@pytest.fixture(scope="module")
def production_kernels():
    """Processes started from here on run without bounds checks, as users' do."""
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("NUMBA_BOUNDSCHECK")
        yield


@pytest.fixture(scope="session")
def emulator():
    def get(scheme):
        if scheme not in STARTED:
            STARTED[scheme] = {"gs": CloudStorageBucket, "s3": S3Bucket}[scheme]()
        return STARTED[scheme]

    yield get
    while STARTED:
        STARTED.popitem()[1].stop()


@pytest.fixture
def use_bucket(emulator, no_real_accounts, monkeypatch):
    from apache_beam.io.filesystems import FileSystems

    from recordmill.storage import object_stores

    def use(scheme):
        for name, value in emulator(scheme).environment.items():
            monkeypatch.setenv(name, value)
        return emulator(scheme)

    monkeypatch.setattr(FileSystems, "_pipeline_options", None)
    yield use
    object_stores.connect.cache_clear()


@pytest.fixture(params=["gs", "s3"])
def bucket(request, use_bucket):
    return use_bucket(request.param)


@pytest.fixture
def key():
    """A folder in the bucket that no other test uses."""
    return uuid.uuid4().hex[:8]
