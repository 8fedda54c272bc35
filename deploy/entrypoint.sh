#!/bin/sh
# The image's entry point. A flag given to `docker run` overrides the same flag here.
exec tensorflow_model_server --port=8500 --rest_api_port=8501 \
  --model_name="$MODEL_NAME" --model_base_path="$MODEL_BASE_PATH/$MODEL_NAME" "$@"
