"""macOS: the rules as a Seatbelt profile, in which the last line that matches a path wins.

Seatbelt can only allow and deny. Where Linux puts something else in a path's place, the path is denied here,
and tools are pointed elsewhere by variables and wrappers.
"""

import os
import re
import shlex
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from rolemux.process.shell import capture
from rolemux.sandbox.openings import PROXY_PORTS, Openings
from rolemux.sandbox.policy import READ, WRITE, Policy, Rules

# Neither the keychain nor the services that start other programs are among these.
_SERVICES = (
    "com.apple.system.opendirectoryd.libinfo",
    "com.apple.system.opendirectoryd.membership",
    "com.apple.system.notification_center",
    "com.apple.system.logger",
    "com.apple.logd",
    "com.apple.bsd.dirhelper",
    "com.apple.FSEvents",
    "com.apple.PowerManagement.control",
    "com.apple.cfprefsd.daemon",
    "com.apple.cfprefsd.agent",
)
_FOR_CERTIFICATES = ("com.apple.trustd.agent",)
_FOR_THE_NETWORK = (
    "com.apple.SystemConfiguration.configd",
    "com.apple.SystemConfiguration.DNSConfiguration",
    "com.apple.networkd",
)
_START = """(version 1)
(deny default)
(allow process-exec process-fork sysctl-read file-read* ipc-posix-sem ipc-posix-shm system-socket)
(allow signal process-info* (target same-sandbox))
(allow sysctl-write (sysctl-name "kern.grade_cputype"))
(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))
(allow user-preference-read (preference-domain "kCFPreferencesAnyApplication" "com.apple.dt.Xcode"))
(allow file-write-data file-ioctl (literal "/dev/null" "/dev/zero" "/dev/ptmx") (regex #"^/dev/fd/"))
(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))"""
# A terminal that the command opened itself carries this extension. The person's own do not.
_TERMINALS = """(allow pseudo-tty)
(deny file-read-data (regex #"^/dev/ttys"))
(allow file-read-data file-write* file-ioctl
  (require-all (regex #"^/dev/ttys") (extension "com.apple.sandbox.pty")))"""
_NETWORK = """(allow network-bind network-inbound (local ip))
(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))"""
# Apple's bash ignores TMPDIR for a heredoc, and takes the first of these folders that seems writable.
_HEREDOCS = """(allow file-write-data (literal "/private/var/tmp" "/private/tmp"))
(allow file-read-data file-write* (regex #"^/private(/var)?/tmp/sh-thd[^/]*$"))"""
# `(deny default)` covers none of these: other processes' variables, XPC, writes by a read-only descriptor.
_END = """(deny sysctl-read (sysctl-name-regex #"procargs"))
(deny process-info-pidinfo)
(allow process-info-pidinfo (target same-sandbox))
(deny mach-lookup (xpc-service-name-prefix ""))
(deny system-fcntl (fcntl-command 80 110))"""
_WRAPPERS = {
    # Without a template, Apple's mktemp ignores TMPDIR.
    "mktemp": """options= name=tmp
while getopts dqut: option 2>/dev/null; do
  case $option in t) name=$OPTARG ;; [dqu]) options="$options -$option" ;; *) exec PROGRAM "$@" ;; esac
done
[ "$OPTIND" -gt $# ] || exec PROGRAM "$@"
exec PROGRAM $options "${TMPDIR%/}/$name.XXXXXXXXXX"
""",
    # SwiftPM would start a sandbox of its own, and Seatbelt does not nest.
    "swift": """case $1 in
  build | test | run | package) verb=$1; shift; set -- "$verb" --disable-sandbox "$@" ;;
esac
exec PROGRAM "$@"
""",
}


def prefix(policy: Policy, rules: Rules, openings: Openings, busy_ports: list[int]) -> list[str]:
    """What to put before a command. `busy_ports` are those of servers that the turn did not start."""
    lines = [_START, _TERMINALS, *_network(policy, openings, busy_ports)]
    for path, rule in sorted(rules.items(), key=lambda item: item[0].parts):
        below = f"(subpath {_quoted(path)})"
        if rule == READ:
            lines += [f"(allow file-read-data {below})", f"(deny file-write* {below})"]
        elif rule == WRITE:
            lines.append(f"(allow file-read-data file-write* network-bind network-outbound {below})")
            if any(path in other.parents for other in rules):
                lines.append(f"(deny file-write-unlink (literal {_quoted(path)}))")
        elif rule.access != "link":
            lines.append(f"(deny file-read-data file-write* network-outbound {below})")
    # Some tools list each folder above the project, and die if they cannot.
    above = " ".join(_quoted(folder) for folder in Path(policy.root).parents)
    lines += [f"(allow file-read-data (literal {above}))", _HEREDOCS, _END]
    return [policy.sandbox.program, "-p", "\n".join(lines), "--"]


def _network(policy: Policy, openings: Openings, busy_ports: list[int]) -> list[str]:
    services: tuple[str, ...] = _SERVICES
    if policy.sandbox.network:
        lines = [_NETWORK]
        services += _FOR_CERTIFICATES + _FOR_THE_NETWORK
        closed = set(PROXY_PORTS)
    else:
        lines = []
        services += _FOR_CERTIFICATES if openings.proxy_port else ()
        closed = {port for port in busy_ports if not openings.allows("localhost", port)}
        closed = (closed | set(PROXY_PORTS)) - {openings.proxy_port, *openings.ports}
    ports = " ".join(f'(remote ip "localhost:{port}")' for port in sorted(closed))
    names = " ".join(f'(global-name "{name}")' for name in services)
    return [*lines, f"(deny network-outbound {ports})", f"(allow mach-lookup {names})"]


def _quoted(path: Path) -> str:
    return '"' + str(path).replace("\\", "\\\\").replace('"', '\\"') + '"'


def listening_ports() -> list[int]:
    """The TCP ports on which this machine's servers listen."""
    with suppress(OSError):
        table = capture(["/usr/sbin/netstat", "-an", "-p", "tcp"], timeout=10).stdout
        return sorted({int(port) for port in re.findall(r"\.(\d+) +\S+ +LISTEN", table)})
    return []


def redirect_tools(policy: Policy, env: Mapping[str, str]) -> dict[str, str]:
    """Writes the wrappers, and returns the variables, for the tools that ignore HOME and TMPDIR on macOS."""
    for name, script in _WRAPPERS.items():
        if program := shutil.which(name):
            wrapper = policy.wrappers / name
            wrapper.write_bytes(os.fsencode("#!/bin/sh\n" + script.replace("PROGRAM", shlex.quote(program))))
            wrapper.chmod(0o755)
    home = env["HOME"]
    # To Seatbelt, Java's ::ffff:127.0.0.1 is not localhost.
    java = f'-Djava.net.preferIPv4Stack=true -Djava.io.tmpdir="{policy.temporary}" -Duser.home="{home}"'
    return {
        "JAVA_TOOL_OPTIONS": f"{env.get('JAVA_TOOL_OPTIONS', '')} {java}".strip(),
        "GIT_CONFIG_NOSYSTEM": "1",  # The private HOME has its harmless settings, and it may be denied.
        "CFFIXED_USER_HOME": home,
        "xcrun_db": str(policy.temporary / "xcrun_db"),
        "CLANG_MODULE_CACHE_PATH": f"{home}/.cache/clang",
        "SWIFTPM_MODULECACHE_OVERRIDE": f"{home}/.cache/clang",
    }
