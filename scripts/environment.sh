# shellcheck shell=sh
# Provides a Python environment. Source it with $root set to the checkout.

usable_python() {
    "$1" -c 'import ensurepip, tomllib' 2>/dev/null
}

# Sets $python to an environment in the cache that has pyproject.toml's dependencies, and
# those of the named extras.
need_python() {
    cache=${PCCSIM_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/pccsim}
    venv=$cache/python/$(cksum <"${root:?}/pyproject.toml" | cut -d ' ' -f 1)
    python=$venv/bin/python
    stamp="$venv/ready $*"
    export PYTHONPATH="$root/scripts"
    [ ! -e "$stamp" ] || return 0

    if [ -n "${PCCSIM_NO_INSTALL:-}" ]; then
        # Any Python that has the libraries already will do.
        for python in "$python" python3; do
            ! "$python" "$root/scripts/requirements.py" --check "$@" >/dev/null 2>&1 || return 0
        done
        echo "pccsim: error: PCCSIM_NO_INSTALL is set, and python3 lacks libraries that" \
            "$root/pyproject.toml lists. Install them with pip, or run once without it." >&2
        exit 1
    fi

    base=python3
    if ! usable_python "$base"; then
        base=/usr/bin/python3
        if "$base" -c 'import sys; sys.exit(sys.version_info >= (3, 11))' 2>/dev/null; then
            echo "pccsim: error: pccsim needs Python 3.11. The way to run it on Ubuntu, or on another" \
                "system, is in a container of Debian: see \"Other systems\" in docs/running.md" >&2
            exit 1
        fi
        usable_python "$base" || "$root/scripts/install-packages" python3 python3-venv
    fi
    echo "Installing pccsim's Python libraries into $venv (about half a minute) ..." >&2
    if ! mkdir -p "$venv" || [ ! -w "$venv" ]; then
        echo "pccsim: error: cannot write to the cache $cache; set PCCSIM_CACHE to a folder" \
            "that you can write to." >&2
        exit 1
    fi
    (
        flock --timeout 600 9 || {
            echo "pccsim: error: cannot lock $venv.lock. Either another installation has held it" \
                "for ten minutes, or the cache is on a file system with no flock." >&2
            exit 1
        }
        [ -x "$venv/bin/pip" ] || "$base" -m venv --clear "$venv"
        "$python" "$root/scripts/requirements.py" "$@" >"$venv/requirements.txt"
        "$python" -m pip install --quiet --disable-pip-version-check -r "$venv/requirements.txt" >&2
        touch "$stamp"
    ) 9>"$venv.lock"
}
