"""Jobs that earlier runs have submitted to a cluster, and that may still be at work."""

from contextlib import suppress
from typing import NamedTuple

from recordmill.pipelines.runners.runner import Runner
from recordmill.pipelines.runners.submission import JobMayRun, Submission
from recordmill.schemas.errors import DataError
from recordmill.schemas.manifest import STAGING, is_own_work
from recordmill.storage import files
from recordmill.transforms.workspace import SUBMISSION, Workspace


class Earlier(NamedTuple):
    """The workspace for this run, and whether the output may have changed while it waited."""

    workspace: Workspace
    was_awaited: bool = False


def after_earlier_jobs(staging: str, new: Workspace, runner: Runner, force: bool) -> Earlier:
    """Wait for a job below `staging` that does the same work, and refuse to disturb any other.

    If such a job has failed, its workspace is taken over. The next job is then to it what a retry
    is to a stage, so whatever a straggler of the old one still writes there is harmless.
    """
    found = Earlier(new)
    for folder, job in submissions_below(staging):
        is_same = job.work == new.work != "" and not force
        was_awaited = see_to_end(job, folder, runner, is_same) or found.was_awaited
        is_taken_over = is_same and new.resumes and files.info(f"{folder}/{SUBMISSION}")
        found = Earlier(new.at(folder) if is_taken_over else found.workspace, was_awaited)
    return found


def refuse_running_jobs(staging: str, runner: Runner) -> None:
    for folder, job in submissions_below(staging):
        see_to_end(job, folder, runner, is_same=False)


def submissions_below(staging: str) -> list[tuple[str, Submission]]:
    notes = (file.path for file in files.walk(staging) if file.path.endswith(f"/{SUBMISSION}"))
    own = (path for path in notes if is_own_work(path.rpartition(f"/{STAGING}/")[2]))
    folders = (path.rpartition("/")[0] for path in own)
    return [(folder, job) for folder in folders if (job := Submission.load(folder))]


def see_to_end(job: Submission, folder: str, runner: Runner, is_same: bool) -> bool:
    """Return once the job has ended, and say whether that took waiting."""
    from apache_beam.options.pipeline_options import GoogleCloudOptions

    from recordmill.pipelines.runners.services import NoAnswer, how_to_cancel, status_of
    from recordmill.pipelines.runners.waiting import wait_for_end

    cloud, output = runner.options.view_as(GoogleCloudOptions), folder.rpartition(f"/{STAGING}/")[0]
    # A template's job is there before its launcher runs, and no two live jobs have one name.
    if job.project and cloud.template_location and cloud.job_name == job.name:
        return False
    try:
        status = status_of(job, runner.options)
    except NoAnswer as cause:
        if not job.may_run:
            return False
        raise JobMayRun(
            f"{job.title} may still be writing to {output}, and cannot be asked: {cause}. Run this "
            f"with that job's options for the runner. Or, once it has ended, delete "
            f"{folder}/{SUBMISSION} and run this again. {how_to_cancel(job)}"
        ) from None
    if status.has_ended:
        return False
    cancel = how_to_cancel(job, status.id)
    if not is_same or not runner.wait:
        fix = "Leave out --no-wait to wait for it" if is_same else "Run this once it has ended"
        raise JobMayRun(f"{job.title} is still writing to {output}. {fix}. {cancel}")
    runner.listener.say(f"{job.title} is still writing to {output}. Waiting for it. {cancel}")
    ended = wait_for_end(job, lambda: status_of(job, runner.options), runner.listener.say)
    if ended.state == "CANCELLED":
        raise DataError(
            f"{job.title} was cancelled. To submit it anew, run the same command again."
        )
    return True


def has_submission(workspace: Workspace) -> bool:
    """After an error: whether a job may be running, or has left work for a rerun."""
    with suppress(DataError, OSError):
        return files.info(workspace.path(SUBMISSION)) is not None
    return True
