# Stands in for git while a workspace has no repository, so that `git clone URL .` works there.
#
# gate.py puts filling.sh and these variables before it.
#   root    The workspace.
#   folder  The folder of this script, which is on the PATH.

path=$PATH:
case $path in *"$folder":*) path=${path%%"$folder":*}${path#*"$folder":}; PATH=${path%:} ;; esac

# Clones into a draft in place of the workspace. Returns if the workspace is not where the clone goes.
clone() {
    base=. prior= is_clone= draft=
    # The workspace's repository takes only whole commits, and none that leads into a command's repository.
    overruling='--no-filter --no-recurse-submodules'
    for word; do
        shift
        if [ -z "$is_clone" ]; then
            case $prior=$word in
                -C=/*) base=$word ;;
                -C=*) base=$base/$word ;;
                -c=*|*=-*) ;;
                *=clone) is_clone=yes ;;
                *) return ;;
            esac
        elif [ "$word" = -- ]; then
            set -- "$@" $overruling; overruling=
        elif [ -n "$word" ] && (CDPATH= cd -- "$base" && [ "$word" -ef "$root" ] && is_free "$root"); then
            make_draft; word=$draft
        fi
        prior=$word; set -- "$@" "$word"
    done
    [ -n "$draft" ] || return
    git "$@" $overruling || exit
    [ ! -e "$draft/.gitmodules" ] || echo 'Submodules are left empty. Update them with outside_sandbox.' >&2
    fill "$draft" "$root"
    exit
}

clone "$@"
exec git "$@"
