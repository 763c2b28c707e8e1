<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="{{ job.suite }}" id="{{ job.id }}" time="{{ job.seconds | round(precision=3) }}" tests="{{ cases | length }}"
    failures="{{ cases | filter(attribute="outcome", value="failure") | length }}"
    errors="{{ cases | filter(attribute="outcome", value="error") | length }}"
    skipped="{{ cases | filter(attribute="outcome", value="skipped") | length }}">
{%- for case in cases %}
    <testcase classname="{{ case.class }}" name="{{ case.name }}">
{%- if case.outcome %}
      <{{ case.outcome }} message="{{ case.message | split(pat="\n") | first }}">{{ case.message }}</{{ case.outcome }}>
{%- else %}
      <system-out>{{ case.message }}</system-out>
{%- endif %}
    </testcase>
{%- endfor %}
  </testsuite>
</testsuites>
