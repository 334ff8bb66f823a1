# shellcheck shell=sh
# Sourced with $root set to the checkout. Provides Debian packages and a Python environment.

# Installs whichever of the named packages are missing.
need_packages() {
    missing=
    for package in "$@"; do
        case $(dpkg-query -W -f '${Status}' "$package" 2>/dev/null) in
        *"ok installed") ;;
        *) missing="$missing $package" ;;
        esac
    done
    [ -n "$missing" ] || return 0
    if [ -n "${PCCSIM_NO_INSTALL:-}" ] || ! command -v apt-get >/dev/null; then
        echo "pccsim: error: install these Debian packages, or their equivalents:$missing" >&2
        exit 1
    fi
    echo "pccsim needs these Debian packages:$missing. Installing them." >&2
    as_root=
    [ "$(id -u)" = 0 ] || as_root=sudo
    $as_root apt-get update >&2 || true
    # shellcheck disable=SC2086 # a list of words
    $as_root apt-get install -y --no-install-recommends $missing >&2
}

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
            ! "$python" "$root/scripts/has_libraries.py" "$@" 2>/dev/null || return 0
        done
        echo "pccsim: error: PCCSIM_NO_INSTALL is set, and python3 lacks libraries that" \
            "$root/pyproject.toml lists. Install them with pip, or run once without it." >&2
        exit 1
    fi

    base=python3
    if ! usable_python "$base"; then
        base=/usr/bin/python3
        usable_python "$base" || need_packages python3 python3-venv
    fi
    echo "Installing pccsim's Python libraries into $venv (about half a minute) ..." >&2
    mkdir -p "$venv"
    (
        flock 9
        [ -x "$venv/bin/pip" ] || "$base" -m venv --clear "$venv"
        "$python" - "$root/pyproject.toml" "$@" >"$venv/requirements.txt" <<'PYTHON'
import sys, tomllib
project = tomllib.load(open(sys.argv[1], "rb"))["project"]
extras = [name for extra in sys.argv[2:] for name in project["optional-dependencies"][extra]]
print(*project["dependencies"], *extras, sep="\n")
PYTHON
        "$python" -m pip install --quiet --disable-pip-version-check -r "$venv/requirements.txt" >&2
        touch "$stamp"
    ) 9>"$venv.lock"
}
