"""Runs `tracelace view`, and works its page in headless Chromium."""

import http.client
import json
import os
import shutil
import subprocess
from contextlib import contextmanager
from urllib.parse import urlencode, urlsplit

from harness import TRACELACE
from selenium import webdriver
from selenium.webdriver.chrome.service import Service


class Viewer:
    def __init__(self, address):
        self.address, self.parts = address, urlsplit(address)

    def request(self, path, method="GET", **headers):
        connection = http.client.HTTPConnection(self.parts.netloc, timeout=60)
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        return response.status, response.read().decode()

    def ask(self, name, start=0, **question):
        status, text = self.request(f"{self.parts.path}{name}?{urlencode({'from': start, **question})}")
        assert status == 200, text
        return json.loads(text)


@contextmanager
def viewing(path, *options):
    command = [TRACELACE, "view", "--no-browser", "-d", path, *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield Viewer(server.stdout.readline().strip())
        finally:
            server.terminate()
    assert server.returncode == 0


def start_chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking",
                 "disable-component-update", "disable-sync", "disable-dev-shm-usage", "window-size=1360,960",
                 *["no-sandbox"] * (os.geteuid() == 0)]:
        options.add_argument(f"--{flag}")
    return webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)
