/**
 * Lines for a program's `prepare` that start an sshd on $PORT, with one more `setting`. It lets in the key `~/key`, whose
 * passphrase is open-sesame. Its own files are in `~/tester`.
 */
export const startSshd = (setting) => `mkdir tester
      ssh-keygen -q -t ed25519 -N '' -f tester/host-key
      ssh-keygen -q -t ed25519 -N open-sesame -a 1 -f key
      cp key.pub tester/authorized
      cat >tester/config <<END
      ListenAddress 127.0.0.1:$PORT
      HostKey $HOME/tester/host-key
      AuthorizedKeysFile $HOME/tester/authorized
      ${setting}
      PidFile none
      StrictModes no
      END
      unprivileged "$(command -v sshd)" -D -e -f "$HOME/tester/config" 2>log &
      until grep -q listening log; do kill -0 $!; sleep 0.1; done`;
