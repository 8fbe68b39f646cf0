#!/bin/bash
# Builds and runs this demo. Source the SDK's set_env.sh first.
here=$(dirname "$0")
exec bash "$here/../run_demo.sh" "$here"
