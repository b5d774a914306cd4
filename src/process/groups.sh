# fleet runs this to end process groups. It is shell so that it can outlive a killed fleet.
#
#   stop GROUP...   ends these groups, and those that their descendants have moved to
#   guard           reads +GROUP and -GROUP lines; when they end, stops the groups still listed

trap '' HUP INT QUIT TERM TSTP
PATH=/usr/bin:/bin:$PATH
export LC_ALL=C

# Prints "pid parent group state" for each process. Small Linux images have no ps.
processes() {
    if [ -r /proc/self/stat ]; then
        cat /proc/[0-9]*/stat | awk '{ pid = $1; if (sub(/^[0-9]+ \(.*\) /, "")) print pid, $2, $3, $1 }'
    else
        ps -A -o pid= -o ppid= -o pgid= -o stat=
    fi
}

# Prints those of the given groups, and of their descendants' groups, in which something runs.
# It fails if no process is listed, as in a sandbox that denies ps.
living() {
    processes | awk -v given="$*" '
        BEGIN { split(given, list, " "); for (i in list) ours[list[i]] = 1 }
        $4 !~ /^[ZX]/ && $3 > 1 { parent[$1] = $2; group[$1] = $3 }
        END {
            if (NR == 0) exit 1
            do {
                grew = 0
                for (pid in parent)
                    if (!(group[pid] in ours) && (parent[pid] in group) && (group[parent[pid]] in ours))
                        grew = ours[group[pid]] = 1
            } while (grew)
            for (pid in group) if (group[pid] in ours && !seen[group[pid]]++) printf "%s ", group[pid]
        }'
}

signal() {
    name=$1
    shift
    for group; do kill -s "$name" -- "-$group"; done
}

stop() {
    # Descendants are listed first: once a parent has gone, nothing leads to its children.
    groups=$(living "$@") || groups=$*
    signal TERM $groups
    signal CONT $groups
    for pause in 0.01 0.04 0.1 0.15 0.2; do
        [ -n "$groups" ] || break
        sleep $pause
        groups=$(living $groups) || groups=$*
    done
    pause=0.01
    while [ -n "$groups" ]; do
        signal KILL $groups
        sleep $pause
        pause=0.2
        groups=$(living $groups)
    done
}

guard() {
    listed=' '
    while read -r line; do
        group=${line#?}
        case $line in
        +*) listed="$listed$group " ;;
        -*) listed="${listed%% $group *} ${listed#* $group }" ;;
        esac
    done
    [ "$listed" = ' ' ] || stop $listed
}

"$@"
