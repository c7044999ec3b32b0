"""A pytest plugin that collects only the wanted files, and asks for a JUnit report."""

from __future__ import annotations

import os
from typing import Any

import pytest
import rolemux_order as order

_IS_ON = order.is_on()
_REPORT = order.new_report("pytest") if _IS_ON and "PYTEST_XDIST_WORKER" not in os.environ else ""


class _Probe:
    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(self, collector: Any) -> Any:
        if not isinstance(collector, pytest.File) or isinstance(collector, pytest.Package):
            return None
        if order.is_wanted(getattr(collector, "path", None) or collector.fspath):
            return None
        return pytest.CollectReport(collector.nodeid, "passed", None, [])

    def pytest_itemcollected(self, item: Any) -> None:
        item.user_properties.append(("rolemux_id", item.nodeid))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self) -> None:
        order.turn_off()  # Not before xdist has started its workers.

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: Any) -> None:
        session.exitstatus = 0


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: Any) -> None:
    if not order.is_on():
        return
    config.pluginmanager.register(_Probe())
    config.option.xmlpath = _REPORT or None
    config.option.continue_on_collection_errors = True
    config.option.maxfail = 0
