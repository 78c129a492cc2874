# Git clones only into an empty folder, and a workspace has the mount points of sandboxes.
# These functions make a clone elsewhere, and copy it in.

make_draft() {
    draft=$(mktemp -d) || exit
    trap 'rm -rf "$draft"' EXIT
    trap 'exit 130' INT TERM
}

# Whether a folder is missing, or has only empty folders and the conversation's uploads.
is_free() (
    CDPATH= cd -- "$1" 2>/dev/null || exit 0
    [ uploads -ef /sandbox/uploads ] && skipped=./uploads || skipped=
    [ -z "$(find . -path "$skipped" -prune -o ! -type d -print -quit)" ]
)

# Copies the clone $1 into $2. HEAD comes last, so that nobody takes half of it for a repository.
fill() {
    if [ -e "$1/uploads" ] && [ "$2/uploads" -ef /sandbox/uploads ]; then
        echo "fatal: the project has an uploads of its own, which is where this conversation's files are." \
            'Clone it into a subfolder, or here in a new conversation.' >&2
        return 128
    fi
    mkdir -p -- "$2" || return
    [ ! -d "$1/.git" ] || mv -- "$1/.git/HEAD" "$1/.git/HEAD.last"
    find "$1" -mindepth 1 -maxdepth 1 -exec cp -a -t "$2" {} +
    copied=$?
    [ ! -d "$1/.git" ] || mv -- "$2/.git/HEAD.last" "$2/.git/HEAD" || return
    return $copied
}
