"""Any MLflow, through its client."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from mlflow import MlflowClient, entities, set_tracking_uri
from mlflow.exceptions import MlflowException

from orchestrator.errors import RunError, shown
from orchestrator.tracking.content import Metric, Run, storable, tag_filter
from orchestrator.tracking.destination import Destination
from orchestrator.tracking.logged import LoggedModel

# Without this tag the UI opens an experiment on its pages for language models.
EXPERIMENT_TAGS = {"mlflow.experimentKind": "custom_model_development"}
RUNS_PER_PAGE = 500
LOCK_WAIT_SECONDS = 20


class Server:
    runs_at_once = 5  # between notices of progress

    def __init__(self, destination: Destination, artifacts: Path) -> None:
        """`artifacts` is the folder for a new experiment's files, where no server keeps them."""
        self.client = MlflowClient(destination.uri)
        name = (
            _workspace_path(destination) if destination.is_databricks else destination.experiment
        )
        self.experiment = self._experiment(
            name, artifacts.as_uri() if destination.is_sql else None
        )
        if self.experiment.lifecycle_stage != "active":
            raise RunError(
                f"MLflow's experiment {shown(name)} has been deleted. Name "
                "another under `tracking: {experiment: ...}`, or restore it with `mlflow "
                f"experiments restore -x {self.experiment.experiment_id}`."
            )

    def _experiment(self, name: str, artifacts: str | None) -> entities.Experiment:
        if found := self.client.get_experiment_by_name(name):
            return found
        try:
            created = self.client.create_experiment(name, artifacts, EXPERIMENT_TAGS)
        except MlflowException:
            if found := self.client.get_experiment_by_name(name):  # a rival was quicker
                return found
            raise
        return self.client.get_experiment(created)

    def is_intact(self) -> bool:
        """False if it is known, without asking, to have lost what was written."""
        return True

    def pages_of_runs(self, tag: str, value: str) -> Iterator[list[Run]]:
        experiments, ours = [self.experiment.experiment_id], tag_filter(tag, value)
        token = None
        while True:
            page = self.client.search_runs(
                experiments, ours, max_results=RUNS_PER_PAGE, page_token=token
            )
            yield list(map(_held, page))
            if not (token := page.token):
                return

    def read(self, run_id: str) -> Run:
        return _held(self.client.get_run(run_id))

    def history(self, run_id: str, keys: Iterable[str]) -> list[Metric]:
        histories = (self.client.get_metric_history(run_id, key) for key in keys)
        return [_metric(each) for history in histories for each in history]

    def write(self, runs: Sequence[Run]) -> list[str]:
        """Create those that have no id, add to the others, and return the ids."""
        return list(map(self._write, runs))

    def _write(self, run: Run) -> str:
        id = run.id or self._create(run)
        self.client.log_batch(
            id,
            metrics=[entities.Metric(*each) for each in run.metrics],
            params=[entities.Param(*each) for each in run.params.items()],
            tags=[entities.RunTag(*each) for each in run.tags.items() if run.id],
            synchronous=True,
        )
        if run.end is not None:
            self.client.set_terminated(id, run.status, run.end)
        elif run.id or run.status != "RUNNING":
            self.client.update_run(id, run.status)
        return id

    def _create(self, run: Run) -> str:
        experiment = self.experiment.experiment_id
        return self.client.create_run(experiment, run.start, run.tags, run.name).info.run_id

    def save_view(self, name: str, view: str) -> None:
        key = f"mlflow.sharedViewState.{name}"
        if self.experiment.tags.get(key) != view:
            self.client.set_experiment_tag(self.experiment.experiment_id, key, view)
            self.experiment.tags[key] = view

    def delete(self, run: Run) -> None:
        self.client.delete_run(run.id)

    def upload(self, run: Run, file: Path, folder: str) -> None:
        self.client.log_artifact(run.id, str(file), folder or None)

    def add_model(self, model: LoggedModel, run_id: str, tag: str, value: str) -> None:
        """The tag tells its copies. A model cannot change its run, so each run gets one."""
        experiment = self.experiment.experiment_id
        copies = self.client.search_logged_models([experiment], tag_filter(tag, value))
        ready = [each for each in copies if each.status == "READY"]
        if any(each.source_run_id == run_id for each in ready):
            return
        unfinished = [each for each in copies if each.source_run_id == run_id]
        about = experiment, model.name, run_id, model.tags | {tag: value}, model.params, model.kind
        id = (unfinished[0] if unfinished else self.client.create_logged_model(*about)).model_id
        self.client.log_model_artifacts(id, str(model.files))
        for described in model.files.glob("MLmodel"):
            text = described.read_text("utf-8").replace(model.id, id)
            with TemporaryDirectory() as folder:
                file = Path(folder, described.name)
                file.write_text(text.replace(model.run_id or run_id, run_id), "utf-8")
                self.client.log_model_artifact(id, str(file))
        self.client.log_outputs(run_id, [entities.LoggedModelOutput(id, 0)])
        self.client.finalize_logged_model(id, "READY")
        for name in () if ready else model.registered_as:
            self._register(name, id, run_id)

    def _register(self, name: str, model_id: str, run_id: str) -> None:
        """A registry that refuses one name must not hold back every other trial's files."""
        with suppress(MlflowException):  # it exists
            self.client.create_registered_model(name)
        # A SQL registry looks the model up at the global URI, by default a new ./mlflow.db.
        set_tracking_uri(self.client.tracking_uri)
        try:
            self.client.create_model_version(
                name, f"models:/{model_id}", run_id, await_creation_for=0, model_id=model_id
            )
        except MlflowException as error:
            why = storable(f"{name}: {error.error_code}")
            self.client.set_logged_model_tags(model_id, {"orchestrator.not_registered": why})
        finally:
            set_tracking_uri(None)  # type: ignore[arg-type]


class File(Server):
    """SQLite."""

    def __init__(self, destination: Destination, path: Path) -> None:
        self._path, self._inode = path, path.stat().st_ino
        # MLflow keeps its connections to a URI, even once the file is deleted. So each file
        # that stands at this path gets a URI of its own.
        own = f"{'&' if '?' in destination.uri else '?'}timeout={LOCK_WAIT_SECONDS}.{self._inode}"
        self.uri = destination.uri + own * ("timeout=" not in destination.uri)
        artifacts = path.parent / "mlartifacts"
        super().__init__(Destination(self.uri, destination.experiment), artifacts)

    def is_intact(self) -> bool:
        return self._path.exists() and self._path.stat().st_ino == self._inode


def _workspace_path(destination: Destination) -> str:
    """Databricks names an experiment by a path. A bare name goes in the user's own folder."""
    if destination.experiment.startswith("/"):
        return destination.experiment
    from databricks.sdk import WorkspaceClient
    from databricks.sdk.config import Config
    from databricks.sdk.errors import DatabricksError

    profile = destination.uri.partition("://")[2] or None
    try:
        config = Config(profile=profile, http_timeout_seconds=10, retry_timeout_seconds=10)
        user = WorkspaceClient(config=config).current_user.me().user_name
    except (DatabricksError, OSError, ValueError) as error:
        raise RunError(
            "On Databricks an experiment's name must be a path, and the workspace would not say "
            f"whose folder to use ({type(error).__name__}). Check the credentials, or set "
            "`tracking: {experiment: /Users/YOU/NAME}`."
        ) from None
    return f"/Users/{user}/{destination.experiment}"


def _held(run: entities.Run) -> Run:
    info, data = run.info, run.data
    metrics = list(map(_metric, data.to_proto().metrics))
    times = info.start_time, info.end_time
    return Run(info.run_name, info.status, *times, data.params, data.tags, metrics, info.run_id)


def _metric(metric: entities.Metric) -> Metric:
    return Metric(metric.key, metric.value, metric.timestamp, metric.step)
