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

from ansible.playbook.task_include import TaskInclude
from ansible.plugins.callback import default


class CallbackModule(default.CallbackModule):
    CALLBACK_NAME = "slipway.k3s.brief"

    def v2_runner_on_ok(self, result: Any) -> None:
        task = result.task
        if not self._is_abridged(task) or result.is_changed():
            super().v2_runner_on_ok(result)
            return
        is_plumbing = isinstance(task, TaskInclude) or task.action.endswith("validate_argument_spec")
        if not is_plumbing and self._last_task_banner != task._uuid:
            self._print_task_banner(task)
        self._handle_warnings_and_exception(result)

    def v2_runner_item_on_ok(self, result: Any) -> None:
        if not self._is_abridged(result.task) or result.is_changed():
            super().v2_runner_item_on_ok(result)

    def v2_playbook_on_include(self, included_file: Any) -> None:
        if not self._is_abridged(included_file._task):
            super().v2_playbook_on_include(included_file)

    def _is_abridged(self, task: Any) -> bool:
        return not self._display.verbosity and task.get_name().startswith("slipway.k3s.")
