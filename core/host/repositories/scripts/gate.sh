# Stands in for git, and refuses a repository that a sandbox with fewer rights could have written.
#
# gate.py puts filling.sh and these variables before it. A list has one path on each line.
#   git, installed  The real program, and where it is if the first path is missing.
#   version         It differs once git has been upgraded, so that the helpers are linked again.
#   helpers         Git's helpers, among which this script is `git` and `git-receive-pack`.
#   root, tree      The workspace, and its working tree, which may lie above it.
#   git_folder      The `.git` of that working tree.
#   places          The folders whose `.git` a mount covers.
#   stores          The git folders that mounts cover.
#   clock           A file: when the last such sandbox ended, and then the git folders found harmless.
#   at_work         The time that this file has while such a sandbox runs.

export GIT_EXEC_PATH="$helpers"
unset GIT_TEST_ASSUME_DIFFERENT_OWNER
[ -x "$git" ] || git=$installed
read -r ended < "$clock" || ended=$at_work
newline='
'

refuse() {
    printf 'git did not enter %s, since %s %s %s\n' "$1" \
        'a sandboxed command with fewer rights could have written it. A new repository opens once the' \
        'turn and all jobs have ended, unless it is left out for what it holds.' \
        'Cloning it afresh gives a clean one.' >&2
    exit 128
}

# Refuses a git folder, unless it was found harmless or came to be after the last sandbox had ended.
admit() {
    ! grep -qxF -- "$1" "$clock" || return 0
    born=$(stat -c %.9W -- "$1" 2>/dev/null)
    [ "${born%[.,]*}${born#*[.,]}" -gt "$ended" ] 2>/dev/null || refuse "$1"
}

is_listed() {
    case $newline$2$newline in *"$newline$1$newline"*) ;; *) false ;; esac
}

is_in_a_store() {
    folder=$1
    while [ -n "$folder" ] && ! is_listed "$folder" "$stores"; do folder=${folder%/*}; done
    [ -n "$folder" ]
}

# Prints the folder where git begins to look, or "=" and the git folder that it is given, or else nothing.
target() {
    given=$GIT_DIR
    while [ $# -gt 0 ]; do
        case $1 in
            -C) cd -P -- "${2:-.}" || return; shift ;;
            --git-dir) given=$2; shift ;;
            --git-dir=*) given=${1#*=} ;;
            -c|--namespace|--config-env|--work-tree|--attr-source|--super-prefix|--shallow-file) shift ;;
            init|clone|version|--version|--exec-path) return ;;
            -*) ;;
            *) break ;;
        esac
        shift
    done
    if [ "$1" = receive-pack ]; then
        for last; do :; done
        for given in "$last/.git" "$last" "$last.git/.git" "$last.git"; do
            [ -f "$given" ] || [ -e "$given/HEAD" ] && break
        done
    fi
    if [ -z "$given" ]; then pwd -P
    elif [ -d "$given" ]; then cd -P -- "$given" && printf = && pwd -P
    else cd -P -- "$(dirname -- "$given")" && printf '=%s/%s' "$(pwd -P)" "${given##*/}"
    fi
}

# Makes a clone out of a running job's reach, and copies it into the workspace. Returns for any other clone.
clone() {
    from= to= prior=; shift
    for word; do
        shift
        case $prior=$word in
            *=--separate-git-dir*) return ;;
            -[objuc]=*|-q[objuc]=*|--origin=*|--branch=*|--upload-pack=*|--config=*|--jobs=*|--depth=*) ;;
            --filter=*|--template=*|--reference=*|--shallow-since=*|--shallow-exclude=*|*=-*) ;;
            *) prior=; if [ -z "$from" ]; then from=$word; else to=$word; fi; continue ;;
        esac
        prior=${word##*=*}; set -- "$@" "$word"
    done
    case $(realpath -m -- "${to:-.}")/ in "$root"/*) ;; *) return ;; esac
    [ ! -e "$from" ] || from=$(realpath -- "$from")
    make_draft
    "$git" -C "$draft" clone "$@" "$from" ${to:+"$(basename -- "$(realpath -m -- "$to")")"} || exit
    name=$(ls -A "$draft"); to=${to:-$name}
    is_free "$to" || { printf 'fatal: %s is not empty\n' "$to" >&2; exit 128; }
    fill "$draft/$name" "$to"
    exit
}

# While a sandbox runs, git is told its repository, so that one which appears after this look is not found.
enter_place() {
    [ "$here" = "$root" ] || git_folder=$here/.git tree=$here
    [ "$ended" != "$at_work" ] || exec "$git" --git-dir="$git_folder" --work-tree="$tree" "$@"
    [ -f "$here/.git" ] || [ -e "$here/.git/HEAD" ] && exec "$git" "$@"
}

[ "$1 $ended" != "clone $at_work" ] || clone "$@"
case $0 in *git-receive-pack) set -- receive-pack "$@" ;; esac
here=$(CDPATH= target "$@" 2>/dev/null; echo .)
here=${here%.}; here=${here%"$newline"}

case ${here#=}/ in
    "$root"/*"$newline"*) refuse "${here#=}" ;;  # It could pass for several lines of a list.
    "$root"/*) ;;
    *) exec "$git" "$@" ;;
esac
! is_in_a_store "${here#=}" || exec "$git" "$@"
case $here in =*) admit "${here#=}"; exec "$git" "$@" ;; esac

# This climbs to the workspace as git does, and checks each repository that git could find on the way.
while :; do
    if is_listed "$here" "$places"; then enter_place "$@"
    elif [ -e "$here/.git" ]; then admit "$here/.git"
    fi
    if [ -e "$here/HEAD" ] && [ -e "$here/refs" -o -e "$here/commondir" ]; then refuse "$here"; fi
    [ "$here" != "$root" ] || exec "$git" "$@"
    here=${here%/*}
done
