# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: brief
type: stdout
short_description: The default output, with one line for each phase that changed nothing
version_added: 1.0.0
author: The slipway.k3s maintainers (!UNKNOWN)
description:
  - For this collection's roles it leaves out includes, argument checks and the hosts on which a task changed nothing.
  - Each phase gets its heading as it starts, and a refusal is shown once.
  - Other tasks, and all tasks under C(-v), look as they do by default.
requirements:
  - set as C(stdout_callback) in the configuration
extends_documentation_fragment:
  - ansible.builtin.default_callback
  - ansible.builtin.result_format_callback
"""

EXAMPLES = r"""
# In ansible.cfg:
# [defaults]
# stdout_callback = slipway.k3s.brief
"""

from typing import Any

from ansible import constants
from ansible.playbook.task_include import TaskInclude
from ansible.plugins.callback import default

# Actions that get a heading only when they change something or fail.
BOOKKEEPING = ("validate_argument_spec", "meta", "cluster_lock", "cluster_users")


class CallbackModule(default.CallbackModule):
    CALLBACK_NAME = "slipway.k3s.brief"

    def v2_playbook_on_task_start(self, task: Any, is_conditional: bool) -> None:
        """Ansible holds a heading back until the first result, which would put progress under the one before."""
        super().v2_playbook_on_task_start(task, is_conditional)
        is_phase = not (isinstance(task, TaskInclude) or task.loop or task.action.endswith(BOOKKEEPING))
        if self._is_abridged(task) and is_phase:
            self._show_heading(task)

    def v2_runner_on_ok(self, result: Any) -> None:
        if not self._is_abridged(result.task) or result.is_changed():
            super().v2_runner_on_ok(result)
        else:
            self._handle_warnings_and_exception(result)

    def v2_runner_item_on_ok(self, result: Any) -> None:
        if not self._is_abridged(result.task) or result.is_changed():
            super().v2_runner_item_on_ok(result)

    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        """By default the message comes twice, around an excerpt of the role that the user cannot mend."""
        if not self._is_abridged(result.task) or result.task.loop or not result.result.get("msg"):
            super().v2_runner_on_failed(result, ignore_errors)
            return
        self._show_heading(result.task)
        self._handle_warnings(result.result)
        self._display.display(
            f"fatal: [{self.host_label(result)}]: {result.result['msg']}",
            color=getattr(constants, "COLOR_ERROR"),  # noqa: B009 (set at import time)
            stderr=self.get_option("display_failed_stderr"),
        )

    def v2_playbook_on_include(self, included_file: Any) -> None:
        if not self._is_abridged(included_file._task):
            super().v2_playbook_on_include(included_file)

    def host_label(self, result: Any) -> str:  # type: ignore[override]
        """A task that runs once has nothing to do with the host that Ansible happens to run it for."""
        task = result.task
        if self._is_abridged(task) and task.run_once and not task.loop:
            return str(task.delegate_to or "controller")
        return str(super().host_label(result))

    def _show_heading(self, task: Any) -> None:
        if self._last_task_banner != task._uuid:
            self._print_task_banner(task)

    def _is_abridged(self, task: Any) -> bool:
        return not self._display.verbosity and task.get_name().startswith("slipway.k3s.")
