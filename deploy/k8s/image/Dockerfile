# The context holds a static binary and the certificates that it trusts. build.sh makes both.
FROM scratch
COPY ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
COPY rally /rally
USER 65532:65532
EXPOSE 7400 7401 7402/udp 7403 7403/udp 7404/udp
ENTRYPOINT ["/rally"]
CMD ["node"]
