"""The vendors' chains of credentials. One mock on loopback plays the bucket and every service that hands some out."""

import hashlib
import json
import re
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from conftest import attempt, segtools
from servers import Answer, sealed_environment

STS_ANSWER = """<{action}Response><{action}Result><Credentials>
<AccessKeyId>{key}</AccessKeyId><SecretAccessKey>secret</SecretAccessKey><SessionToken>session</SessionToken>
<Expiration>2099-01-01T00:00:00Z</Expiration></Credentials></{action}Result></{action}Response>"""

CONFIG = """
[default]
aws_access_key_id = DEFAULT
aws_secret_access_key = secret

[profile keys]
aws_access_key_id = KEYS
aws_secret_access_key = secret

[profile role]
role_arn = arn:aws:iam::123456789012:role/reader
source_profile = keys

[profile process]
credential_process = "{python}" vault.py

[profile sso]
sso_session = lab
sso_account_id = 123456789012
sso_role_name = reader

[sso-session lab]
sso_region = us-east-1
sso_start_url = {url}/start

[profile broken-role]
role_arn = arn:aws:iam::123456789012:role/reader
source_profile = missing

[profile broken-process]
credential_process = false
"""

VAULT = """
import json
with open("vault.log", "a+") as log:
    count = log.tell()
    log.write(".")
keys = dict(AccessKeyId="PROCESS" + str(count), SecretAccessKey="secret")
print(json.dumps(dict(keys, Version=1, Expiration="{expiry}")))
"""


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def as_json(**fields):
    return Answer(200, json.dumps(fields).encode(), {"Content-Type": "application/json"})


def identity(request):
    """The access key or the bearer token."""
    found = re.search(r"Credential=(\w+)|Bearer (\S+)", request.headers["Authorization"] or "")
    return found and (found[1] or found[2])


def hand_out_credentials(request):
    role = {"SecretAccessKey": "secret", "Token": "session", "Expiration": "2099-01-01T00:00:00Z"}
    if action := re.match(rb"Action=(\w+)", request.body):
        key = f"ROLE_OF_{identity(request) or 'WEB'}"
        return Answer(200, STS_ANSWER.format(action=action[1].decode(), key=key).encode())
    if request.path == "/federation/credentials" and request.headers["x-amz-sso_bearer_token"] == "login":
        keys = {"accessKeyId": "SSO", "secretAccessKey": "secret", "sessionToken": "session"}
        return as_json(roleCredentials=keys | {"expiration": 4_000_000_000_000})
    if request.path == "/container":
        return as_json(AccessKeyId="CONTAINER", **role)
    if request.path == "/latest/api/token":
        return Answer(200, b"token", {"x-aws-ec2-metadata-token-ttl-seconds": 21600})
    if request.path.endswith("/security-credentials/"):
        return Answer(200, b"machine")
    if request.path.endswith("/security-credentials/machine"):
        return as_json(Code="Success", AccessKeyId="MACHINE", **role)
    token = {"token_type": "Bearer", "expires_in": 3600}
    if request.path == "/exchange" and b"subject_token=outside" in request.body:
        return as_json(
            access_token="federated", issued_token_type="urn:ietf:params:oauth:token-type:access_token", **token
        )
    if request.path == "/oauth" and b"refresh-me" in request.body:
        return as_json(access_token="user", **token)
    if request.path.endswith("/service-accounts/default/token"):
        return as_json(access_token="machine", **token)


@pytest.fixture
def env(bucket, expected):
    """Has no credentials of its own. The machine has a role, which must be the last resort."""
    bucket.add("in.zarr")
    bucket.intercept = hand_out_credentials
    write("home/.aws/config", CONFIG.format(python=sys.executable, url=bucket.url))
    write("vault.py", VAULT.format(expiry="2099-01-01T00:00:00Z"))
    return sealed_environment(bucket.url) | {"AWS_EC2_METADATA_DISABLED": "false"}


def log_in(hours):
    expiry = (datetime.now(UTC) + timedelta(hours=hours)).strftime("%Y-%m-%dT%H:%M:%SZ")
    cached = json.dumps({"accessToken": "login", "expiresAt": expiry})
    write(f"home/.aws/sso/cache/{hashlib.sha1(b'lab').hexdigest()}.json", cached)


def identities(bucket, env, *flags, scheme="s3"):
    """Who reads the input."""
    bucket.requests.clear()
    segtools("label", f"{scheme}://test/in.zarr", "out.zarr", "--overwrite", *flags, env=env)
    return {identity(request) for request in bucket.requests if request.path.startswith("/test")}


def is_refused(bucket, env, message, scheme="s3"):
    bucket.requests.clear()
    done = attempt("info", f"{scheme}://test/in.zarr", env=env)
    assert done.returncode == 1 and message in done.stderr, done.stderr
    return not any(request.path.startswith(("/test", "/latest", "/computeMetadata")) for request in bucket.requests)


@pytest.mark.parametrize(
    ("variables", "key"),
    [
        ({}, "DEFAULT"),
        ({"AWS_PROFILE": ""}, "DEFAULT"),
        ({"AWS_PROFILE": "keys"}, "KEYS"),
        ({"AWS_DEFAULT_PROFILE": "keys"}, "KEYS"),
        ({"AWS_PROFILE": "role", "AWS_DEFAULT_PROFILE": "keys"}, "ROLE_OF_KEYS"),
        ({"AWS_PROFILE": "process"}, "PROCESS0"),
        ({"AWS_PROFILE": "sso"}, "SSO"),
        ({"AWS_PROFILE": "keys", "AWS_ACCESS_KEY_ID": "VARIABLE", "AWS_SECRET_ACCESS_KEY": "secret"}, "VARIABLE"),
    ],
)
def test_aws_profiles(bucket, env, variables, key):
    log_in(hours=8)
    assert identities(bucket, env | variables) == {key}


def test_aws_without_a_profile(bucket, env):
    Path("home/.aws/config").unlink()
    write("token", "outside")
    web = {"AWS_WEB_IDENTITY_TOKEN_FILE": "token", "AWS_ROLE_ARN": "arn:aws:iam::123456789012:role/reader"}
    assert identities(bucket, env | web) == {"ROLE_OF_WEB"}
    assert identities(bucket, env | {"AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{bucket.url}/container"}) == {"CONTAINER"}
    assert identities(bucket, env) == {"MACHINE"}
    env["AWS_EC2_METADATA_DISABLED"] = "true"
    assert is_refused(bucket, env, "--anonymous")
    assert identities(bucket, env, "--anonymous") == {None}


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"AWS_PROFILE": "kyes"}, "no AWS profile 'kyes'"),
        ({"AWS_DEFAULT_PROFILE": "kyes"}, "keys, process, role"),
        ({"AWS_PROFILE": "kyes", "AWS_ACCESS_KEY_ID": "VARIABLE", "AWS_SECRET_ACCESS_KEY": "secret"}, "kyes"),
        ({"AWS_PROFILE": "broken-role"}, "missing"),
        ({"AWS_PROFILE": "broken-process"}, "process"),
        ({"AWS_PROFILE": "sso"}, "log in"),
        ({"AWS_ACCESS_KEY_ID": "VARIABLE"}, "SecretAccessKey"),
    ],
)
def test_credentials_that_fail_are_never_replaced_by_others(bucket, env, variables, message):
    log_in(hours=-1)
    assert is_refused(bucket, env | variables, message)


def test_credentials_that_have_expired_are_renewed(bucket, env):
    write("vault.py", VAULT.format(expiry="2020-01-01T00:00:00Z"))
    assert len(identities(bucket, env | {"AWS_PROFILE": "process"})) > 1


@pytest.mark.parametrize(
    "setting",
    [
        "endpoint_url = {url}",
        "s3 =\n  endpoint_url = {url}",
        "services = lab\n[services lab]\ns3 =\n  endpoint_url = {url}",
    ],
)
def test_a_profile_names_the_endpoint_and_the_region(bucket, env, setting):
    write("home/.aws/credentials", "[lab]\naws_access_key_id = LAB\naws_secret_access_key = secret\n")
    write("home/.aws/config", f"[profile lab]\nregion = eu-north-1\n{setting.format(url=bucket.url)}\n")
    del env["AWS_ENDPOINT_URL"]
    # Should the setting be missed, the request for Amazon's own endpoint goes no further than the mock.
    assert identities(bucket, env | {"AWS_PROFILE": "lab", "HTTPS_PROXY": bucket.url}) == {"LAB"}
    assert "/eu-north-1/s3/" in bucket.requests[0].headers["Authorization"]


def test_google_credentials(bucket, env):
    assert identities(bucket, env, scheme="gs") == {"machine"}

    user = {"type": "authorized_user", "client_id": "id", "client_secret": "secret", "refresh_token": "refresh-me"}
    user["token_uri"] = f"{bucket.url}/oauth"
    write("home/.config/gcloud/application_default_credentials.json", json.dumps(user))
    assert identities(bucket, env, scheme="gs") == {"user"}

    write("token", "outside")
    federated = {
        "type": "external_account",
        "audience": "//iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/pool/providers/lab",
        "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
        "token_url": f"{bucket.url}/exchange",
        "credential_source": {"file": "token"},
    }
    write("federated.json", json.dumps(federated))
    env["GOOGLE_APPLICATION_CREDENTIALS"] = "federated.json"
    assert identities(bucket, env, scheme="gs") == {"federated"}
    assert identities(bucket, env, "--anonymous", scheme="gs") == {None}
    assert all(request.path.startswith("/test") for request in bucket.requests)

    Path("federated.json").unlink()
    assert is_refused(bucket, env, "federated.json", scheme="gs")
    assert identities(bucket, env, "--anonymous", scheme="gs") == {None}
