"""`desnow view` without an output."""

import os
import socket
import sys
import webbrowser
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from desnow.view.pages import server as page_server


def status_of(address):
    parts = urlsplit(address)
    connection = HTTPConnection(parts.netloc)
    connection.request("GET", parts.path)
    return connection.getresponse().status


def test_the_browser_gets_the_page_and_no_file_is_left(
    tmp_path, cli, dataset, browser, monkeypatch
):
    opened, before = [], set(tmp_path.rglob("*"))
    monkeypatch.setattr(webbrowser, "open", lambda at: opened.append(at) or browser.open(at))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    run = cli("view", min(dataset.rglob("*.bin")))
    assert "in your browser" in run.out
    assert "removed snow" in browser.text(".counts")
    assert set(tmp_path.rglob("*")) == before
    assert urlsplit(opened[0]).hostname == "127.0.0.1"


def test_the_page_is_served_only_at_its_secret_address(monkeypatch):
    statuses = []

    def ask(address):
        statuses.extend(map(status_of, (address.rpartition("/")[0], address[:-1], address)))
        return True

    monkeypatch.setattr(webbrowser, "open", ask)
    assert page_server.show_in_browser(b"a scan")
    assert statuses == [404, 404, 200]


@pytest.mark.skipif(sys.platform != "linux", reason="only there are command lines public")
def test_another_user_who_knows_the_address_is_refused(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as server:
        client = socket.create_connection(server.getsockname())
        with client, server.accept()[0] as connection:
            assert page_server.user_of(connection) == os.geteuid()

    statuses, own = [], os.geteuid()
    monkeypatch.setattr(os, "geteuid", lambda: own + 1)
    monkeypatch.setattr(page_server, "_PATIENCE", 0)
    monkeypatch.setattr(webbrowser, "open", lambda at: statuses.append(status_of(at)) or True)
    assert not page_server.show_in_browser(b"a scan")
    assert statuses == [404]


def test_without_a_browser_the_remedy_is_named(cli, dataset, monkeypatch):
    monkeypatch.setattr(webbrowser, "open", lambda address: False)
    run = cli("view", min(dataset.rglob("*.bin")))
    assert "no browser" in run.err
    assert "-o FILE.html" in run.err
