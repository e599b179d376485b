# The default image of `tagent pty start --docker`. It needs neither a build context nor BuildKit:
#
#   docker build --tag automated-terminal - < Terminal.dockerfile

# Any image with apt or apk will do, alpine:latest for one.
ARG BASE_IMAGE=debian:trixie-slim
FROM ${BASE_IMAGE}

# Alpine has no package of Powerline fonts; its Nerd Font build of Fira Code has those glyphs.
RUN set -eu; \
    packages="bash ca-certificates curl fontconfig git jq nodejs npm python3 zsh"; \
    if command -v apt-get >/dev/null; then \
      apt-get update; \
      DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
        $packages fonts-firacode fonts-powerline python3-pip python3-venv; \
      apt-get clean; \
      rm -rf /var/lib/apt/lists/*; \
    elif command -v apk >/dev/null; then \
      apk add --no-cache $packages font-fira-code-nerd ncurses-terminfo-base py3-pip; \
    else \
      echo "BASE_IMAGE has neither apt-get nor apk. Choose a Debian, Ubuntu or Alpine image." >&2; \
      exit 1; \
    fi; \
    sed -i '/^root:/s|[^:]*$|/bin/zsh|' /etc/passwd

ENV SHELL=/bin/zsh LANG=C.UTF-8

# The only layer that needs GitHub.
ARG OH_MY_ZSH=true
RUN case "$OH_MY_ZSH" in \
      true) git clone --depth 1 https://github.com/ohmyzsh/ohmyzsh.git /root/.oh-my-zsh || { \
        echo "Could not fetch oh-my-zsh from GitHub. To go without it, build with OH_MY_ZSH=false." >&2; exit 1; } ;; \
      false) ;; \
      *) echo "OH_MY_ZSH must be true or false." >&2; exit 1 ;; \
    esac

# zsh quotes the two settings itself, so that any text stays text. New users get a copy, because zsh greets a user who
# has no startup file with a questionnaire.
ARG ZSH_THEME=agnoster
ARG SOLARIZED_THEME=light
RUN set -eu; \
    zsh -fc 'print -rl -- "ZSH_THEME=${(qqq)ZSH_THEME}" "SOLARIZED_THEME=${(qqq)SOLARIZED_THEME}"' > /root/.zshrc; \
    printf '%s\n' \
      'POWERLEVEL9K_MODE="nerdfont-complete"' \
      'export TERM="xterm-256color"' \
      '' \
      'if [[ -r ~/.oh-my-zsh/oh-my-zsh.sh ]]; then' \
      '  export ZSH=~/.oh-my-zsh' \
      '  zstyle ":omz:update" mode disabled' \
      '  DISABLE_MAGIC_FUNCTIONS=true # They rewrite pasted URLs.' \
      '  plugins=(git)' \
      '  source $ZSH/oh-my-zsh.sh' \
      'else' \
      '  PROMPT="%n@%m %~ %# "' \
      'fi' >> /root/.zshrc; \
    mkdir -p /etc/skel; \
    cp /root/.zshrc /etc/skel/.zshrc

ARG GIT_USER_NAME
ARG GIT_USER_EMAIL
RUN set -eu; \
    if [ -n "${GIT_USER_NAME:-}" ]; then git config --global -- user.name "$GIT_USER_NAME"; fi; \
    if [ -n "${GIT_USER_EMAIL:-}" ]; then git config --global -- user.email "$GIT_USER_EMAIL"; fi

# Open to all, like /tmp, so that a session can work here as any user.
WORKDIR /app
RUN chmod 1777 /app

CMD ["zsh"]
