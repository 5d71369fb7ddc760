"""What an operator does in Airflow, through its REST API."""

import time
from dataclasses import dataclass
from urllib.parse import quote

from examples.airflow.services import Airflow


@dataclass
class Run:
    airflow: Airflow
    dag_id: str
    run_id: str

    def trigger(self, **conf):
        """Start the run, which has no logical date, and wait for its end."""
        body = {"dag_run_id": self.run_id, "logical_date": None, "conf": conf}
        self.airflow.api("POST", f"dags/{self.dag_id}/dagRuns", body)
        return self.wait()

    def clear(self, *task_ids):
        """Run some tasks again, with all that follow them."""
        body = {"dag_run_id": self.run_id, "task_ids": task_ids, "include_downstream": True}
        self.airflow.api(
            "POST", f"dags/{self.dag_id}/clearTaskInstances", body | {"dry_run": False, "only_failed": False}
        )
        return self.wait()

    def wait(self):
        deadline = time.monotonic() + 900
        while self.state not in ("success", "failed"):
            assert time.monotonic() < deadline, f"{self.dag_id} does not end: {self.tasks}"
            time.sleep(1)
        return self

    def succeeded(self):
        failed = [name for name, task in self.tasks.items() if task["state"] == "failed"]
        assert self.state == "success", "\n".join(map(self.log, failed))
        return self

    @property
    def state(self):
        self.airflow.require_running()
        return self._get("")["state"]

    @property
    def tasks(self):
        return {task["task_id"]: task for task in self._get("/taskInstances?limit=100")["task_instances"]}

    def outcome(self, task_id):
        """A task's state, and how often it was tried."""
        task = self.tasks[task_id]
        return task["state"], task["try_number"]

    def xcom(self, task_id):
        return self._get(f"/taskInstances/{task_id}/xcomEntries/return_value?deserialize=true")["value"]

    def fates(self, table, summary="finish_ods_summary"):
        """A table's status in the summary, and its counts that are not zero."""
        return {name: value for name, value in self.xcom(summary)[table].items() if value}

    def log(self, task_id):
        lines = self._get(f"/taskInstances/{task_id}/logs/{self.outcome(task_id)[1]}")["content"]
        return "\n".join(f"{line['event']} {line.get('error_detail') or ''}" for line in lines)

    @property
    def updated(self):
        """The table of each Asset event that this run has made."""
        query = f"source_dag_id={self.dag_id}&source_run_id={quote(self.run_id)}&limit=100"
        events = self.airflow.api("GET", f"assets/events?{query}")["asset_events"]
        return sorted(event["uri"].rpartition("/")[2] for event in events)

    def _get(self, path):
        return self.airflow.api("GET", f"dags/{self.dag_id}/dagRuns/{quote(self.run_id)}{path}")
