/** Makes a git repository in `project` with two commits, and an unstaged change to each of its two files. */
export const REPOSITORY = `
  git config --global user.name Ada; git config --global user.email ada@example.com
  git init --quiet --initial-branch=main project; cd project
  echo one >apples.txt; git add .; git commit --quiet --message='Add apples'
  echo one >pears.txt; git add .; git commit --quiet --message='Add pears'
  echo russet >>apples.txt; echo comice >>pears.txt
`;
