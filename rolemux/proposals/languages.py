"""How projects in Rust, Go, Java, Ruby and C are set up and tested.

A command of CI is taken only if every option of it is known to leave no tests out.
"""

import re

from rolemux.proposals.mentions import Mention, mentioned
from rolemux.proposals.project import Check, Folder, Suite

_CARGO_OPTION = (
    r"--(workspace|all|all-features|locked|verbose|quiet|release|no-fail-fast|(features|exclude)[ =][\w,/-]+)"
    r"|-v+|-q"
)
# Without these, the same packages are tested with the same features.
_CARGO_ASIDE = (
    r" (\+(?!nightly)\S+|--(all-targets|lib|bins|tests|examples|benches|doc|color[ =]\w+)"
    r"|--manifest-path[ =](\$UNKNOWN/|\./)?Cargo\.toml|-- .*|\$\w+)(?= |$)"
)
_GO_OPTION = (
    r"-(v|race|cover|failfast|benchmem"
    r"|(bench|count|timeout|shuffle|tags|p|vet|covermode|coverpkg|coverprofile)[ =][\w,./-]+)"
)
_GO_REPORTS = r" -(benchmem|(bench|cover(mode|pkg|profile))[ =]\S+)"
_SKIPS_TESTS = r"(?!.*(skipTests|test\.skip| -x test| -pl | --projects ))"


def cargo_suite(folder: Folder, mentions: list[Mention]) -> Suite | None:
    checks = []
    for check in mentioned(mentions, folder, "cargo .*"):
        command = _without_cargos_asides(check.command)
        is_whole = re.fullmatch(f"cargo (test|nextest run)( ({_CARGO_OPTION}))*", command)
        if is_whole and not re.search("nightly|unstable", command):
            checks.append(Check(command, check.source))
    checks.sort(key=_cargo_rank)
    checks = [*checks[:1], Check("cargo test", "Cargo.toml")]
    manifest = folder.data("Cargo.toml")
    # Beside a root package, Cargo tests no member unless it is told to.
    if "workspace" in manifest and "package" in manifest:
        for at, check in enumerate(checks):
            if not {"--workspace", "--all"} & set(check.command.split()):
                checks[at] = Check(f"{check.command} --workspace", check.source)
    return Suite(checks, ["cargo fetch"])


def _without_cargos_asides(command: str) -> str:
    command = re.sub(r"""--features[ =]["']([\w,/ -]+)["']""", _joined_features, command)
    return re.sub(_CARGO_ASIDE, "", command)


def _joined_features(found: re.Match[str]) -> str:
    return "--features " + ",".join(found[1].replace(",", " ").split())


def _cargo_rank(check: Check) -> tuple[bool, int, bool, int, bool]:
    """The command that runs the most tests comes first."""
    words = check.command.split()
    features = ",".join(re.findall(r"--features[ =](\S+)", check.command)).replace(",", " ").split()
    is_whole = "--workspace" in words or "--all" in words
    return (
        "--all-features" not in words,
        -len(features),
        not is_whole,
        words.count("--exclude"),
        "nextest" in words,
    )


def go_suite(folder: Folder, mentions: list[Mention]) -> Suite | None:
    if not folder.files(r"_test\.go$"):
        return None
    checks = []
    for check in mentioned(mentions, folder, rf"go test( {_GO_OPTION})* \./\.\.\.( {_GO_OPTION})*")[:1]:
        checks.append(Check(re.sub(_GO_REPORTS, "", check.command), check.source))
    return Suite([*checks, Check("go test ./...", "go.mod")], ["go mod download"])


def java_suite(folder: Folder, mentions: list[Mention]) -> Suite | None:
    if not folder.files(r"(?i)test.*\.(java|kt|groovy|scala)$"):
        return None
    if folder.has("pom.xml"):
        return _maven_suite(folder, mentions)
    gradle = "./gradlew" if folder.has("gradlew") else "gradle"
    checks = []
    for goal in ("test", "check", "build"):
        for check in mentioned(mentions, folder, rf"{_SKIPS_TESTS}(\./gradlew|gradle)( \S+)* {goal}( .*)?"):
            checks.append(Check(f"{gradle} {goal}", check.source))
    usual = Check(f"{gradle} test", folder.files(r"\.gradle(\.kts)?$")[0].rpartition("/")[2])
    return Suite([*checks[:1], usual], [f"{gradle} testClasses"])


def _maven_suite(folder: Folder, mentions: list[Mention]) -> Suite:
    maven = "./mvnw -B" if folder.has("mvnw") else "mvn -B"
    checks = []
    # `install` would also write to the person's own repository of packages.
    for goals, goal in (("test", "test"), ("verify|install", "verify"), ("package", "package")):
        for check in mentioned(mentions, folder, rf"{_SKIPS_TESTS}(\./mvnw|mvn)( \S+)* ({goals})( .*)?"):
            checks.append(Check(f"{maven} {goal}", check.source))
    # With no goal, Maven takes the project's own.
    default = re.search(r"<defaultGoal>([^<]*\b(test|package|verify)\b[^<]*)<", folder.text("pom.xml"))
    if default and not re.search("install|deploy", default[1]):
        for check in mentioned(mentions, folder, rf"{_SKIPS_TESTS}(\./mvnw|mvn)( -\S+)*"):
            checks.append(Check(maven, check.source))
    checks = [*checks[:1], Check(f"{maven} test", "pom.xml")]
    # Maven downloads a part of its test runner only when it runs tests.
    return Suite(checks, [f"{checks[0].command} -Dmaven.test.failure.ignore"])


def ruby_suite(folder: Folder, mentions: list[Mention]) -> Suite | None:
    specs, tests = folder.files(r"^spec/.*_spec\.rb$"), folder.files(r"^test/.*\.rb$")
    if not specs and not tests:
        return None
    bundled = "bundle exec " if folder.has("Gemfile") or "Gemfile" in folder.project.paths else ""
    checks = []
    for check in mentioned(
        mentions, folder, r"(bundle exec |bin/)?(rake( test| spec)?|rspec( spec)?|rails test)"
    ):
        command = check.command if check.command.startswith(("bin/", "bundle")) else bundled + check.command
        checks.append(Check(command, check.source))
    if specs:
        checks.append(Check(f"{bundled}rspec", specs[0]))
    elif folder.has("bin/rails"):
        checks.append(Check("bin/rails test", "bin/rails"))
    elif folder.has("Rakefile"):
        checks.append(Check(f"{bundled}rake test", "Rakefile"))
    if not checks:
        return None
    return Suite(checks, ["bundle install"] if bundled else [])


def c_suite(folder: Folder, mentions: list[Mention]) -> Suite | None:
    ways = {"ctest|cmake": _cmake(folder), "meson": _meson(folder), r"\./configure": _autotools(folder)}
    checks, usual = [], []
    for program, check in ways.items():
        if check is None:
            continue
        usual.append(check)
        for mention in mentions:
            if re.match(rf"({program})\b", mention.command):
                checks.append(Check(check.command, mention.source))
    return Suite([*checks, *usual]) if usual else None


def _cmake(folder: Folder) -> Check | None:
    text = "\n".join(map(folder.text, folder.files(r"^([^/]+/)?CMakeLists\.txt$")))
    if not folder.has("CMakeLists.txt") or not re.search(r"(?i)enable_testing|include\s*\(\s*CTest", text):
        return None
    switches = re.findall(r"(?i)option\s*\(\s*((?:\w+_)?(?:UNIT_?)?TEST(?:S|ING)?)\s", text)
    options = "".join(f" -D{name}=ON" for name in dict.fromkeys(switches) if not _turns_off(name))
    testing = "ctest --test-dir build --output-on-failure --no-tests=error"
    return Check(f"cmake -B build{options} && cmake --build build && {testing}", "CMakeLists.txt")


def _turns_off(switch: str) -> bool:
    """Whether an option of CMake does anything else than to build the usual tests."""
    others = {"NO", "DISABLE", "SKIP", "WITHOUT", "FUZZ", "CUDA", "PERF", "SSL", "ASYNC", "INSTALL"}
    return not others.isdisjoint(switch.upper().split("_"))


def _meson(folder: Folder) -> Check | None:
    texts = map(folder.text, folder.files(r"(^|/)meson\.build$"))
    if folder.has("meson.build") and any(re.search(r"\btest\s*\(", text) for text in texts):
        return Check("meson setup build && meson test -C build --print-errorlogs", "meson.build")
    return None


def _autotools(folder: Folder) -> Check | None:
    texts = map(folder.text, folder.files(r"(^|/)Makefile\.(am|in)$"))
    if not folder.has("configure.ac") or not any(re.search(r"(?m)^(TESTS|check)\b", text) for text in texts):
        return None
    making = "" if folder.has("configure") else "autoreconf -i && "
    return Check(f"{making}./configure && make check", "configure.ac")
