"""The figures. Each function draws plain tables on one canvas, inside `style.styled()`."""
