"""LangSmith's options that only its service needs. They are accepted, so that its programs run."""

import warnings
from collections.abc import Mapping
from typing import Any

from localeval.core.errors import check_keywords

_ACCEPTED = {
    "Client": """
        retry_config timeout_ms web_url session auto_batch_tracing anonymizer hide_inputs hide_outputs hide_metadata
        omit_traced_runtime_info process_buffered_run_ops run_ops_buffer_size run_ops_buffer_timeout_ms info api_urls
        otel_tracer_provider tracing_mode otel_enabled tracing_sampling_rate workspace_id profile profile_config_path
        prefer_profile_auth max_batch_size_bytes headers tracing_error_callback disable_prompt_cache cache""",
    "create_dataset": "data_type inputs_schema outputs_schema transformations metadata tag_value_ids",
    "create_examples": "dangerously_allow_filesystem max_concurrency",
    "create_example": "created_at source_run_id",
    "list_examples": "inline_s3_urls include_attachments",
    "evaluate": "client blocking upload_results upload_runs error_handling disable_evaluator_tracing",
    "traceable": """
        metadata tags client reduce_fn project_name address process_chunk _invocation_params_fn extra
        dangerously_allow_filesystem enabled exceptions_to_handle""",
}
_HIDING = ("anonymizer", "hide_inputs", "hide_outputs", "hide_metadata", "process_buffered_run_ops", "process_chunk")


def ignore_service_options(call: str, given: Mapping[str, Any], *own: str) -> None:
    """Any other keyword is refused: a misspelt one may have been meant to hide text. `own` is for the hint."""
    accepted = _ACCEPTED[call].split()
    check_keywords(call, given, [*own, *accepted])
    for name, value in given.items():
        if (name in _HIDING and value) or (name == "enabled" and value is False):
            warnings.warn(
                f"{name}= has no effect: an experiment stores its rows on this machine. "
                "Keep text out of a trace with traceable(process_inputs=, process_outputs=).",
                stacklevel=3,
            )
