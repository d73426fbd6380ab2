# A project's source release, laid out as the official SWE-bench images are.
FROM swetrial-bench-base
COPY micromamba /usr/local/bin/
RUN micromamba create -qy -r /tmp/mamba -p /opt/miniconda3 --override-channels -c conda-forge conda && rm -r /tmp/mamba

ARG PYTHON
RUN micromamba create -qy -r /tmp/mamba -p /opt/miniconda3/envs/testbed --override-channels -c conda-forge \
    python=$PYTHON pip \
 && rm -r /tmp/mamba \
 && printf 'source /opt/miniconda3/etc/profile.d/conda.sh\nconda activate testbed\n' > /root/.bashrc \
 && git config --global user.name SWE-bench && git config --global user.email setup@example.com

ARG PROJECT
ARG RELEASE
ARG REQUIREMENTS
COPY overlay /overlay
WORKDIR /testbed
RUN export PATH=/opt/miniconda3/envs/testbed/bin:$PATH PIP_NO_CACHE_DIR=1 SETUPTOOLS_SCM_PRETEND_VERSION=$RELEASE \
 && pip install -q setuptools==68.0.0 wheel $REQUIREMENTS \
 && pip download -q --no-deps --no-build-isolation --no-binary $PROJECT -d /tmp/release $PROJECT==$RELEASE \
 && tar -xf /tmp/release/*.tar.gz --strip-components=1 --no-same-owner && rm -r /tmp/release \
 && if [ -d /overlay/$PROJECT ]; then cp -r /overlay/$PROJECT/. .; fi \
 && printf '__pycache__/\n*.egg-info/\n.pytest_cache/\n.hypothesis/\n' >> .gitignore \
 && pip install -q --no-build-isolation -e . \
 && git init -q && git add -A && git commit -qm "$PROJECT $RELEASE" && git tag $RELEASE

# An eval script runs `git show`, which must not print the whole project. The objects are packed, as a clone's are.
RUN git commit -q --allow-empty -m SWE-bench && git gc -q

# An eval script's `pip install -e .` has no network here. It fails harmlessly, and now without a wait.
ENV PIP_RETRIES=0 PIP_DISABLE_PIP_VERSION_CHECK=1
