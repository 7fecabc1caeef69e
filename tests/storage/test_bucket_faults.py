"""Both kinds of bucket behind a proxy that answers 503, cuts uploads off, and loses answers."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

from amber_lib.artifacts.checkpoint import Checkpoint
from amber_lib.jobs.reselection.store import Store
from amber_lib.storage import storage_for
from tests.stand_ins import cut_off, forwarded, standing_in
from tests.support import amber, drifting_table, simple_table

UPLOADS = ("PUT", "POST")


@contextmanager
def behind(proxy, uri):
    """Within the block, `proxy(server, method, url, headers, body)` answers the requests for this kind of bucket."""
    variable = "AWS_ENDPOINT_URL" if uri.startswith("s3") else "STORAGE_EMULATOR_HOST"
    server = os.environ[variable]
    with standing_in(lambda *request: proxy(server, *request)) as address, pytest.MonkeyPatch.context() as patch:
        patch.setenv(variable, address)
        yield


def failure(status, code="Failure"):
    return status, {}, f"<Error><Code>{code}</Code><Message>It failed.</Message></Error>".encode()


def test_a_bucket_that_answers_503_for_a_while(bucket_uri):
    refused, storage = set(), storage_for(bucket_uri)

    def unwell(server, method, url, headers, body):
        is_conditional = "ifGenerationMatch" in url or "If-None-Match" in headers or "If-Match" in headers
        if (kind := (method, "prefix=" in url, "t.parquet" in url, is_conditional)) not in refused:
            refused.add(kind)
            return failure(503, "SlowDown")
        return forwarded(server, method, url, headers, body)

    storage.write(f"{bucket_uri}/t.parquet", simple_table().to_parquet())
    with behind(unwell, bucket_uri):
        amber(f"select {bucket_uri}/t.parquet --target y --keep 2 --out {bucket_uri}/run")
    assert sorted(storage.read(f"{bucket_uri}/run/selected.txt").split()) == [b"x0", b"x1"]
    assert {method for method, *_ in refused} > {"GET", "DELETE"}
    assert any(method in UPLOADS and is_conditional for method, *_, is_conditional in refused)


def test_an_upload_that_is_cut_off_is_never_seen_and_is_sent_again(bucket_uri):
    storage, address, content, seen = storage_for(bucket_uri), f"{bucket_uri}/t.bin", os.urandom(100_000), []
    storage.write(address, b"before")
    Path("t.bin").write_bytes(content)

    def cutting_once(server, *request):
        if request[0] in UPLOADS and not seen:
            cut_off(server, *request)
            with behind(lambda _, *request: forwarded(server, *request), bucket_uri):  # this proxy is busy
                seen.append(storage.read(address))
            raise ConnectionAbortedError
        return forwarded(server, *request)

    with behind(cutting_once, bucket_uri):
        storage.upload(Path("t.bin"), address)
    assert (seen, storage.read(address)) == ([b"before"], content)


@pytest.mark.parametrize("name", [b"train.parquet", b"current.json"])
def test_a_publisher_whose_upload_is_cut_off_for_good_leaves_the_version_in_service(bucket_uri, name):
    def cutting(server, method, url, headers, body):
        if method in UPLOADS and name in url.encode() + body[:500]:
            cut_off(server, method, url, headers, body)
            return failure(400)  # which no client tries again
        return forwarded(server, method, url, headers, body)

    store = Store(f"{bucket_uri}/store")
    words = f"reselect t.parquet --target y --keep 2 --store {store.location}"
    drifting_table(600).to_parquet("t.parquet")
    amber(words)
    before = store.read()
    drifting_table(600, ("x4", "x5")).to_parquet("t.parquet")
    with behind(cutting, bucket_uri):
        assert name.decode() in amber(words, status=2).output
    assert store.read() == before
    amber(f"apply {store.location} t.parquet --predict --out scored.csv")
    assert "Published version 2" in amber(words).output


def test_of_writers_that_all_read_the_same_content_one_succeeds(bucket_uri, monkeypatch):
    storage, address, all_have_read = storage_for(bucket_uri), f"{bucket_uri}/current.json", threading.Barrier(4)
    write_if = storage._write_if

    def together(*arguments):
        all_have_read.wait(60)
        return write_if(*arguments)

    monkeypatch.setattr(storage, "_write_if", together)
    for turn in range(3):
        contents, before = [f"{turn} {writer}".encode() for writer in range(4)], storage.read(address)
        with ThreadPoolExecutor(4) as pool:
            tries = {content: pool.submit(storage.replace, address, content, before) for content in contents}
        assert [content for content in contents if tries[content].result()] == [storage.read(address)]


def test_a_conditional_write_whose_answer_is_lost_has_succeeded(bucket_uri):
    statuses, storage = [], storage_for(bucket_uri)

    def losing_once(server, *request):
        answer = forwarded(server, *request)
        if request[0] in UPLOADS:
            statuses.append(answer[0])
            if len(statuses) == 1:
                return failure(503)
        return answer

    with behind(losing_once, bucket_uri):
        assert storage.replace(f"{bucket_uri}/current.json", b"mine", None)
    assert statuses == [200, 412]


def test_a_conditional_write_that_meets_a_conflict_at_s3_is_sent_again(s3_bucket):
    conflicts = [failure(409, "ConditionalRequestConflict")] * 2

    def conflicting(server, *request):
        return conflicts.pop() if request[0] == "PUT" and conflicts else forwarded(server, *request)

    with behind(conflicting, s3_bucket.uri):
        assert storage_for(s3_bucket.uri).replace(f"{s3_bucket.uri}/current.json", b"mine", None)
    assert (conflicts, s3_bucket.Object("current.json").get()["Body"].read()) == ([], b"mine")


def test_a_server_that_ignores_conditions_is_named(s3_bucket, caplog):
    def ignoring(server, method, url, headers, body):
        return (200, {}, b"") if "If-None-Match" in headers else forwarded(server, method, url, headers, body)

    Store(f"{s3_bucket.uri}/store").check_writable()
    assert "ignores conditional writes" not in caplog.text
    with behind(ignoring, s3_bucket.uri):
        Store(f"{s3_bucket.uri}/store").check_writable()
    assert "ignores conditional writes" in caplog.text
    assert not storage_for(s3_bucket.uri).files_below(s3_bucket.uri)


def test_keys_that_may_not_delete_a_checkpoint_fail_no_step(s3_bucket, monkeypatch, caplog):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "reader")
    Checkpoint(f"{s3_bucket.uri}/checkpoint", "key").clear()
    assert "The checkpoint is left behind" in caplog.text
