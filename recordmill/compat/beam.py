"""What recordmill needs of Beam that no option or public name gives."""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache, partial
from importlib import import_module
from types import FunctionType, MethodType
from typing import Any

from apache_beam.io.filesystems import FileSystems
from apache_beam.options.pipeline_options import GoogleCloudOptions, PipelineOptions
from apache_beam.options.value_provider import RuntimeValueProvider
from apache_beam.portability.api import beam_job_api_pb2

SAMPLING_MILLISECONDS = 10
LOG = logging.getLogger(__name__)
launcher_options: PipelineOptions | None = None


@contextmanager
def prompt_bundles() -> Iterator[None]:
    """A bundle ends only when Beam's sampler next wakes: every 200 ms, which no option sets.

    Waking it sooner saves 3.5% of the click log's time. Any other sampler is left as it is.
    """
    with ExitStack() as stack:
        with suppress(ImportError, AttributeError):
            from apache_beam.runners.worker.statesampler import StateSampler

            if (start := StateSampler.__init__).__defaults__ == (200,):
                stack.callback(setattr, start, "__defaults__", start.__defaults__)
                start.__defaults__ = (SAMPLING_MILLISECONDS,)
        yield


@contextmanager
def less_introspection() -> Iterator[None]:
    """Habits of Beam's that are a third of a tiny job's work.

    It inspects every method of a DoFn again and again, and reads its source for a warning that a
    local job does not show. And it walks all modules to weigh each side input for its cache, though
    a local runner holds those in memory anyway.
    """
    changes: list[tuple[str, str, Callable[..., Any]]] = [
        ("transforms.core", "get_function_args_defaults", partial(arguments_of, {})),
        ("transforms.core", "_check_fn_use_yield_and_return", lambda usual, function: False),
        ("transforms.userstate", "get_dofn_specs", partial(state_and_timers, set())),
        ("runners.worker.statecache", "get_deep_size", lambda usual, *objects: 1),
    ]
    with ExitStack() as stack:
        for module, name, change in changes:
            with suppress(ImportError, AttributeError):
                owner = import_module(f"apache_beam.{module}")
                if not isinstance(usual := getattr(owner, name), partial):
                    stack.callback(setattr, owner, name, usual)
                    setattr(owner, name, partial(change, usual))
        yield


def arguments_of(known: dict[Any, Any], inspect: Callable[[Any], Any], function: Any) -> Any:
    if not isinstance(function, MethodType) or not isinstance(function.__func__, FunctionType):
        return inspect(function)
    if function.__func__ not in known:
        known[function.__func__] = inspect(function)
    return tuple(map(list, known[function.__func__]))


def state_and_timers(stateless: set[Any], inspect: Callable[[Any], Any], dofn: Any) -> Any:
    own = (each for each in vars(dofn).values() if isinstance(each, MethodType))
    if (methods := (type(dofn), *(each.__func__ for each in own))) in stateless:
        return set(), set()
    if not any(found := inspect(dofn)):
        stateless.add(methods)
    return found


def set_storage_options(options: PipelineOptions) -> None:
    global launcher_options
    launcher_options = options
    FileSystems.set_options(options)


def storage_options() -> PipelineOptions | None:
    """The options that Beam's file systems use here. Beam has a setter for them, but no getter."""
    try:
        return FileSystems._pipeline_options
    except AttributeError:
        return worker_options() if RuntimeValueProvider.runtime_options else launcher_options


@lru_cache(maxsize=1)  # clients are kept for each options object, and a worker has one job
def worker_options() -> PipelineOptions:
    return PipelineOptions.from_dictionary(RuntimeValueProvider.runtime_options)


def s3_client(options: PipelineOptions) -> Any:
    """Beam's own boto3 client, which can also take its keys from a secret manager."""
    import boto3  # first, since Beam would report its absence as a failed assertion

    with suppress(ImportError, AttributeError, TypeError):
        from apache_beam.io.aws.clients.s3.boto3_client import Client

        return Client(options).client
    given = options.get_all_options()

    def setting(name: str) -> Any:
        return given.get(f"s3_{name}") or given.get(f"aws_{name}")

    keys = ("access_key_id", "secret_access_key", "session_token")
    return boto3.session.Session().client(
        "s3",
        use_ssl=not setting("disable_ssl"),
        **{name: setting(name) for name in ("endpoint_url", "region_name", "verify")},
        **{f"aws_{name}": setting(name) for name in keys},
    )


def dataflow_option_errors(options: PipelineOptions, runner: Any) -> list[str]:
    """What Beam would refuse, told early. Otherwise it is told when the pipeline is made."""
    with suppress(ImportError, AttributeError, TypeError):
        from apache_beam.options.pipeline_options_validator import PipelineOptionsValidator

        validator = PipelineOptionsValidator(options, runner)
        if validator.is_service_runner():
            return validator.validate_cloud_options(options.view_as(GoogleCloudOptions))
    return []


def google_credentials(options: PipelineOptions) -> Any:
    """Those with which Beam submits a job, which may impersonate a service account."""
    import google.auth
    from google.auth.credentials import AnonymousCredentials

    if (cloud := options.view_as(GoogleCloudOptions)).no_auth:
        return AnonymousCredentials()
    with suppress(ImportError, AttributeError, TypeError):
        from apache_beam.internal.gcp.auth import get_service_credentials

        return get_service_credentials(options).get_google_auth_credentials()
    return google.auth.default(cloud.gcp_oauth_scopes)[0]


def job_server_id(result: Any) -> str:
    """What a job server calls a job. Without it, a later run can only ask Flink, by name."""
    return getattr(result, "_job_id", "")


@contextmanager
def job_server_hooks(
    runner: Any, on_connect: Callable[[PipelineOptions, dict[str, int]], None]
) -> Iterator[None]:
    """Call `on_connect` with the type of each option on offer, and stop a server that Beam starts.

    Without the hooks, the options go as they are, and the server lasts until the process ends.
    """

    def stop_later(server: Any) -> None:
        with suppress(AttributeError):
            stack.callback(server.stop)

    def describe(handle: Any) -> None:
        try:
            service, options, timeout = handle.job_service, handle.options, handle.timeout
        except AttributeError:
            LOG.warning(unchecked)
            return
        request = beam_job_api_pb2.DescribePipelineOptionsRequest()
        answer = service.DescribePipelineOptions(request, timeout=timeout)
        on_connect(options, {option.name: option.type for option in answer.options})

    def hook(name: str, then: Callable[[Any], None]) -> bool:
        if (method := getattr(runner, name, None)) is None:
            return False

        def call(*arguments: Any, **keywords: Any) -> Any:
            then(result := method(*arguments, **keywords))
            return result

        setattr(runner, name, call)
        stack.callback(delattr, runner, name)
        return True

    unchecked = "With this Beam, a job server's options are not checked and get no defaults."
    with ExitStack() as stack:
        hook("default_job_server", stop_later)
        if not hook("create_job_service", describe):
            LOG.warning(unchecked)
        yield


def add_default_flags(options: PipelineOptions, flags: list[str]) -> None:
    """Set options that Python's Beam has no attribute for. They come first, so the user's win."""
    try:
        options._flags = [*flags, *(options._flags or ())]
    except AttributeError:
        LOG.warning("With this Beam, these are set only if you pass them: %s", " ".join(flags))
