# Plays back $RECORDING, after some lines that no CLI is known to print. A recording with no exit is
# of a CLI that went on until it was stopped, and so does this.
for arg; do
    case $arg in --usage-output-file=*) sed -n 's/^usage //p' "$RECORDING" >"${arg#*=}" ;; esac
done
echo 'Not JSON'; echo '{"type":"unheard_of","method":"unheard/of"}'; echo '{"type":"result","usa'
sed -n 's/^err //p' "$RECORDING" >&2
sed -n 's/^out //p' "$RECORDING"
code=$(sed -n 's/^exit //p' "$RECORDING")
[ "$code" ] || exec sleep 600
exit "$code"
