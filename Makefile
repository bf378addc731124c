# CACHE must agree with Go's os.UserCacheDir, where the sandbox and the tests look.
ifeq ($(shell uname -s),Darwin)
CACHE := $(HOME)/Library/Caches/meshup
else
CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/meshup
endif
export PATH := $(CACHE)/tools/bin:$(PATH)

# Linking and the tests spend much of their time collecting garbage, and memory is cheaper.
test test-full test-race: export GOGC = 400
# With cgo, a dependency's use of package plugin brings in the system's linker, which is several times slower.
build install test test-full docs: export CGO_ENABLED = 0
# The linter caches findings with their files' absolute paths. In a cache that two checkouts share, it looks for nolint comments in the wrong one.
lint: export GOLANGCI_LINT_CACHE = $(CURDIR)/bin/lint-cache

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
LDFLAGS = -X main.version=$(VERSION)
SHARED_CHARTS := $(wildcard ../shared/charts)
FULL_PACKAGES ?= $(sort $(dir $(shell grep -rl --include='*_test.go' '^func TestFull' .)))
RACE_PACKAGES ?= ./engine/lock/... ./engine/logs/... ./presets/ops ./presets/ops/monitor ./tui/...

.PHONY: build install tools mirror demo test test-full test-race lint docs pictures dist bench

build:
	go build -ldflags '$(LDFLAGS)' -o bin/meshup ./cmd/meshup

install:
	go install -ldflags '$(LDFLAGS)' ./cmd/meshup

tools:
	@scripts/tools.sh '$(CACHE)/tools'

mirror:
ifeq ($(SHARED_CHARTS)$(MESHUP_MIRROR),)
	@scripts/mirror.sh '$(CACHE)/mirror'
endif

demo: build tools
	$(if $(MESHUP_MIRROR),,$(if $(SHARED_CHARTS),MESHUP_MIRROR=$(SHARED_CHARTS) ))bin/meshup sandbox

test: tools mirror
	go test -json ./... | go run ./scripts/testreport

test-full: tools mirror
	@scripts/tools.sh '$(CACHE)/tools' helm4 kubectl jq
	go test -tags full -run '^TestFull' -timeout 40m $(FULL_PACKAGES)

test-race: tools mirror
	go test -race $(RACE_PACKAGES)

lint:
	@scripts/tools.sh '$(CACHE)/tools' golangci-lint
	golangci-lint run --build-tags full ./...
	go vet -tags full ./...

docs:
	go test ./presets/config -run TestTheReferenceIsCurrent -update

# The README's pictures. With REVIEW=folder, also every screen at three sizes, dark and light. It needs the DejaVu fonts.
pictures: build tools mirror
	MESHUP_MIRROR='$(abspath $(or $(MESHUP_MIRROR),$(SHARED_CHARTS),$(CACHE)/mirror))' go run -C scripts/pictures . \
		-meshup '$(abspath bin/meshup)' -out '$(abspath docs/pictures)' -review '$(abspath $(REVIEW))' $(PICTURES)

dist:
	@scripts/dist.sh '$(VERSION)' $(PLATFORMS)

bench: build tools mirror
	@scripts/tools.sh '$(CACHE)/tools' helmfile
	go run ./bench -meshup bin/meshup -mirror '$(or $(MESHUP_MIRROR),$(SHARED_CHARTS),$(CACHE)/mirror)' $(BENCH)
ifeq ($(BENCH),)
	go test ./tui -run '^$$' -bench Monitor -benchtime 5x -timeout 60m
endif
