# Stands in for a coding agent: no model is called, and the answers are written out below.
# Like any agent it gets a brief on stdin, edits files in its own worktree and says what it did.

copy() { while IFS= read -r line || [ -n "$line" ]; do printf '%s\n' "$line"; done; }
brief=$(copy)

case $FLEET_TASK in
format:binary)
  copy >formats/binary.sh <<'END'
n=$1 digits=
while [ "$n" -gt 0 ]; do
  digits=$((n % 2))$digits n=$((n / 2))
done
echo "$digits"
END
  echo "Added the binary format, by repeated halving."
  ;;

format:ordinal)
  copy >formats/ordinal.sh <<'END'
case $1 in
*11 | *12 | *13) echo "$1th" ;;
*1) echo "$1st" ;;
*2) echo "$1nd" ;;
*3) echo "$1rd" ;;
*) echo "$1th" ;;
esac
END
  echo "Added the ordinal format. The teens all end in -th."
  ;;

format:roman)
  # It gets 4 wrong on purpose, until fleet hands it the failed check.
  case $brief in
  *"should give IV"*)
    numerals="1000:M 900:CM 500:D 400:CD 100:C 90:XC 50:L 40:XL 10:X 9:IX 5:V 4:IV 1:I"
    echo "Added the roman format, now with the pairs that subtract, such as IV and XC."
    ;;
  *)
    numerals="1000:M 500:D 100:C 50:L 10:X 5:V 1:I"
    echo "Added the roman format. It all works."
    ;;
  esac
  echo "numerals=\"$numerals\"" >formats/roman.sh
  copy >>formats/roman.sh <<'END'
n=$1 letters=
for numeral in $numerals; do
  while [ "$n" -ge "${numeral%:*}" ]; do
    letters=$letters${numeral#*:} n=$((n - ${numeral%:*}))
  done
done
echo "$letters"
END
  ;;

say)
  copy >say.sh <<'END'
for script in formats/*.sh; do
  name=${script##*/}
  echo "${name%.sh}: $(sh "$script" "$1")"
done
END
  echo "Added say.sh, which runs every script in formats/."
  ;;

*)
  echo "BLOCKED: I am only a script, with no answer for $FLEET_TASK. For a real agent, put \`cli: claude\` or another in place of \`command\` in fleet.yaml."
  ;;
esac
